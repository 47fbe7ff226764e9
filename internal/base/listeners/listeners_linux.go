package listeners

import (
	"encoding/binary"
	"fmt"
	"os"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/tau-run/tau-run/internal/base/process"
)

// request is the kernel's inet_diag_req_v2, after its header. Reading /proc/net/tcp would take a hundred times as long.
type request struct {
	Header                      unix.NlMsghdr
	Family, Protocol, Extension uint8
	_                           uint8
	States                      uint32
	_                           [48]byte
}

// Offsets in the kernel's inet_diag_msg.
const portOffset, inodeOffset = 4, 68

// List returns the sockets that listen.
func List() []Socket { return append(list(unix.AF_INET), list(unix.AF_INET6)...) }

func list(family uint8) (sockets []Socket) {
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return nil
	}
	defer unix.Close(fd)
	asked := request{Family: family, Protocol: unix.IPPROTO_TCP, States: 1 << unix.BPF_TCP_LISTEN}
	asked.Header = unix.NlMsghdr{
		Len:   uint32(binary.Size(asked)),
		Type:  unix.SOCK_DIAG_BY_FAMILY,
		Flags: unix.NLM_F_REQUEST | unix.NLM_F_DUMP,
	}
	message, _ := binary.Append(nil, binary.NativeEndian, asked)
	if _, err := unix.Write(fd, message); err != nil {
		return nil
	}
	for buffer := make([]byte, 32<<10); ; {
		n, err := unix.Read(fd, buffer)
		if err != nil {
			return sockets
		}
		answers, _ := syscall.ParseNetlinkMessage(buffer[:n])
		for _, answer := range answers {
			if answer.Header.Type != unix.SOCK_DIAG_BY_FAMILY || len(answer.Data) < inodeOffset+4 {
				return sockets
			}
			port := binary.BigEndian.Uint16(answer.Data[portOffset:])
			sockets = append(sockets, Socket{int(port), binary.NativeEndian.Uint32(answer.Data[inodeOffset:])})
		}
	}
}

// HeldBy returns the inodes of the sockets that the processes with a variable in their environment have open.
func HeldBy(pair string) map[uint32]bool {
	held := map[uint32]bool{}
	for _, pid := range process.FindByVariable(pair) {
		dir := fmt.Sprintf("/proc/%d/fd/", pid)
		descriptors, _ := os.ReadDir(dir)
		for _, descriptor := range descriptors {
			target, _ := os.Readlink(dir + descriptor.Name())
			var inode uint32
			if _, err := fmt.Sscanf(target, "socket:[%d]", &inode); err == nil {
				held[inode] = true
			}
		}
	}
	return held
}

var ephemeralRange = sync.OnceValues(func() (first, last int) {
	text, _ := os.ReadFile("/proc/sys/net/ipv4/ip_local_port_range")
	_, _ = fmt.Sscan(string(text), &first, &last) // Without it, every port counts as one that was asked for by number.
	return first, last
})

// IsEphemeral reports whether the port is one that the system gives to a program which asks for any.
func IsEphemeral(port int) bool {
	first, last := ephemeralRange()
	return first <= port && port <= last
}
