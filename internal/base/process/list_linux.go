package process

import (
	"bytes"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

func list() (live []entry) {
	dirs, _ := os.ReadDir("/proc")
	// The kernel's threads are most of a server's processes. They are in session 0, which no child of a process in another can join.
	ownSession, _ := unix.Getsid(0)
	isKernels := func(pid int) bool {
		session, _ := unix.Getsid(pid)
		return session == 0 && ownSession != 0
	}
	buffer := make([]byte, 512)
	for _, dir := range dirs {
		pid, err := strconv.Atoi(dir.Name())
		if err != nil || isKernels(pid) {
			continue
		}
		// The state and the parent follow the name, which may hold anything.
		stat := readStart("/proc/"+dir.Name()+"/stat", buffer)
		if fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:]); len(fields) > 1 && fields[0][0] != 'Z' {
			parent, _ := strconv.Atoi(string(fields[1]))
			live = append(live, entry{pid, parent})
		}
	}
	return live
}

// readStart takes a third of the system calls of os.ReadFile, for each process at the end of each run.
func readStart(path string, buffer []byte) []byte {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	defer unix.Close(fd)
	n, _ := unix.Read(fd, buffer)
	return buffer[:max(n, 0)]
}

func environment(pid int) []byte {
	pairs, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/environ")
	return pairs
}
