package process

import "golang.org/x/sys/unix"

const zombie = 5

func list() (live []entry) {
	all, _ := unix.SysctlKinfoProcSlice("kern.proc.all")
	for _, p := range all {
		if p.Proc.P_stat != zombie && p.Proc.P_pid > 0 {
			live = append(live, entry{int(p.Proc.P_pid), int(p.Eproc.Ppid)})
		}
	}
	return live
}

func environment(pid int) []byte {
	argumentsAndPairs, _ := unix.SysctlRaw("kern.procargs2", pid)
	return argumentsAndPairs
}
