package confiner

import (
	"fmt"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

var auditArchitectures = map[string]uint32{"amd64": unix.AUDIT_ARCH_X86_64, "arm64": unix.AUDIT_ARCH_AARCH64}

// Offsets in the kernel's seccomp_data.
const callOffset, architectureOffset, familyOffset, protocolOffset = 0, 4, 16, 32

const x32Call = 1 << 30

// refuseTCPLookalikes stops Multipath TCP and SMC, which reach any TCP server but are outside Landlock's
// port rules, and the calls that could open them unseen: io_uring's and 32-bit ones.
// It acts on the thread that init runs and execs on.
func refuseTCPLookalikes() error {
	native, known := auditArchitectures[runtime.GOARCH]
	if !known {
		return fmt.Errorf("the network cannot be limited on %s", runtime.GOARCH)
	}
	load := func(offset uint32) unix.SockFilter {
		return unix.SockFilter{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset}
	}
	// nextIf and nextUnless each decide whether the one instruction after them runs.
	nextIf := func(test uint16, value uint32) unix.SockFilter {
		return unix.SockFilter{Code: unix.BPF_JMP | test, K: value, Jf: 1}
	}
	nextUnless := func(test uint16, value uint32) unix.SockFilter {
		return unix.SockFilter{Code: unix.BPF_JMP | test, K: value, Jt: 1}
	}
	allow := unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW}
	refuse := unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ERRNO | uint32(unix.EACCES)}
	filter := []unix.SockFilter{
		load(architectureOffset),
		nextUnless(unix.BPF_JEQ, native), refuse,
		load(callOffset),
		nextIf(unix.BPF_JSET, x32Call), refuse,
		nextIf(unix.BPF_JEQ, unix.SYS_IO_URING_SETUP), refuse,
		nextUnless(unix.BPF_JEQ, unix.SYS_SOCKET), allow,
		load(familyOffset),
		nextIf(unix.BPF_JEQ, unix.AF_SMC), refuse,
		load(protocolOffset),
		nextIf(unix.BPF_JEQ, unix.IPPROTO_MPTCP), refuse,
		nextIf(unix.BPF_JEQ, unix.IPPROTO_SMC), refuse,
		allow,
	}
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	if _, _, errno := unix.Syscall(unix.SYS_PRCTL, unix.PR_SET_SECCOMP, unix.SECCOMP_MODE_FILTER, uintptr(unsafe.Pointer(&program))); errno != 0 {
		return fmt.Errorf("seccomp: %w", errno)
	}
	return nil
}
