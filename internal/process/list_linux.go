package process

import (
	"bytes"
	"os"
	"strconv"
)

func list() (live []entry) {
	dirs, _ := os.ReadDir("/proc")
	for _, dir := range dirs {
		pid, err := strconv.Atoi(dir.Name())
		if err != nil {
			continue
		}
		stat, _ := os.ReadFile("/proc/" + dir.Name() + "/stat")
		// The state and the parent follow the name, which may hold anything.
		if fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:]); len(fields) > 1 && fields[0][0] != 'Z' {
			parent, _ := strconv.Atoi(string(fields[1]))
			live = append(live, entry{pid, parent})
		}
	}
	return live
}

func environment(pid int) []byte {
	pairs, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/environ")
	return pairs
}
