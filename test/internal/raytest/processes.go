package raytest

import (
	"os"
	"strconv"
	"strings"
)

// Processes returns the ids of the live processes whose file under /proc, cmdline or environ, holds the text.
func Processes(file, text string) []int {
	entries, _ := os.ReadDir("/proc") // the suites run on Linux alone
	var pids []int
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil && strings.Contains(strings.Join(procList(pid, file), " "), text) {
			pids = append(pids, pid)
		}
	}
	return pids
}

// procList is empty for a process that has gone.
func procList(pid int, file string) []string {
	data, _ := os.ReadFile(procPath(pid, file))
	return strings.Split(strings.TrimSuffix(string(data), "\x00"), "\x00")
}
