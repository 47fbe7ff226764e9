package process

import (
	"bytes"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// kernelThread is the flag PF_KTHREAD.
const kernelThread = 0x200000

func list() (live []entry) {
	dirs, _ := os.ReadDir("/proc")
	buffer := make([]byte, 512)
	for _, dir := range dirs {
		pid, err := strconv.Atoi(dir.Name())
		if err != nil {
			continue
		}
		// The state, the parent and the flags follow the name, which may hold anything.
		stat := readStart("/proc/"+dir.Name()+"/stat", buffer)
		if fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:]); len(fields) > 6 && fields[0][0] != 'Z' {
			parent, _ := strconv.Atoi(string(fields[1]))
			if flags, _ := strconv.Atoi(string(fields[6])); flags&kernelThread == 0 {
				live = append(live, entry{pid, parent})
			}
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
