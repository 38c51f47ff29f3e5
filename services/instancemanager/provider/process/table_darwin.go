package process

import "golang.org/x/sys/unix"

const stateZombie = 5 // SZOMB in sys/proc.h

func processIDs() ([]int, error) {
	all, err := unix.SysctlKinfoProcSlice("kern.proc.all")
	var pids []int
	for i := range all {
		if pid := int(all[i].Proc.P_pid); pid > 0 {
			pids = append(pids, pid)
		}
	}
	return pids, err
}

func sessionOf(pid int) (session int, alive bool) {
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil || info.Proc.P_stat == stateZombie {
		return 0, false
	}
	session, err = unix.Getsid(pid)
	return session, err == nil
}

// environmentOf also returns the arguments, which do no harm to a search for a whole entry.
func environmentOf(pid int) []byte {
	environment, _ := unix.SysctlRaw("kern.procargs2", pid)
	return environment
}
