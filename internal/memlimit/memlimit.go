// Package memlimit tells the garbage collector the container's memory limit, which Go does not look up by itself.
// Without it the heap may grow to twice what is live, and the kernel kills a process that would have fitted.
package memlimit

import (
	"io/fs"
	"os"
	"runtime/debug"
	"strconv"
	"strings"
)

// Apply aims the collector at four fifths of the container's limit. It does nothing if there is none, or if GOMEMLIMIT is set.
func Apply() {
	if limit, ok := containerLimit(os.DirFS("/sys/fs/cgroup")); ok && os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(limit / 5 * 4)
	}
}

// containerLimit reads the root of the cgroup tree, version 2 or 1, which in a container is the container's own.
func containerLimit(cgroups fs.FS) (bytes int64, ok bool) {
	const unlimited = 1 << 60 // version 1 writes "no limit" as a huge number
	for _, name := range []string{"memory.max", "memory/memory.limit_in_bytes"} {
		if text, err := fs.ReadFile(cgroups, name); err == nil {
			bytes, err := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64)
			return bytes, err == nil && bytes > 0 && bytes < unlimited
		}
	}
	return 0, false
}
