package process

import (
	"bytes"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// sessionProofTTL is how long a session that was seen to be a worker's still counts as its own.
// An id is not reused while its session has a member, nor this soon after.
const sessionProofTTL = 3 * time.Second

// process is one live process of this host.
type process struct {
	pid, session int
	environment  []byte // empty if it is another user's
}

func readProcesses() ([]process, error) {
	pids, err := processIDs()
	var table []process
	for _, pid := range pids {
		if session, alive := sessionOf(pid); alive && pid != os.Getpid() {
			table = append(table, process{pid, session, environmentOf(pid)})
		}
	}
	return table, err
}

// sweep is the ending of one worker.
type sweep struct {
	began    time.Time
	provenAt time.Time
	asked    bool
}

// members are the processes that carry the worker's marker, and the rest of its session if that is proven to be its
// own. Both are needed: a task may leave the session, and Ray's workers write their titles over their environment.
func (sw *sweep) members(marker string, session int, table []process) []int {
	entry := []byte(marker + "\x00")
	marked := func(p process) bool { return bytes.Contains(p.environment, entry) }
	proven := session > 0 && (time.Since(sw.provenAt) < sessionProofTTL ||
		slices.ContainsFunc(table, func(p process) bool { return p.session == session && marked(p) }))
	var pids []int
	sw.provenAt = time.Time{}
	for _, p := range table {
		if proven && p.session == session {
			sw.provenAt = time.Now()
		} else if !marked(p) {
			continue
		}
		pids = append(pids, p.pid)
	}
	return pids
}

// signal lets `ray start` end its children in order, and kills whatever outlives it or the grace.
// It says whether any process was left.
func (sw *sweep) signal(w worker, table []process, grace time.Duration) bool {
	leader := w.pid()
	pids := sw.members(w.marker(), leader, table)
	// An error means that the process has just gone, or shows again in the next table.
	if slices.Contains(pids, leader) && time.Since(sw.began) < grace {
		if !sw.asked {
			_ = unix.Kill(leader, unix.SIGTERM)
		}
		sw.asked = true
		return true
	}
	for _, pid := range pids {
		_ = unix.Kill(pid, unix.SIGKILL)
	}
	return len(pids) > 0
}
