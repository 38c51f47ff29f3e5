package process

import (
	"os"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/tickscale/tickscale/internal/isolate"
)

func TestRunningOutOfDescriptorsIsNoExit(t *testing.T) {
	isolate.Run(t, runningOutOfDescriptorsIsNoExit)
}

func runningOutOfDescriptorsIsNoExit(t *testing.T) {
	want, _ := sessionOf(os.Getpid())
	var limit unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_NOFILE, &limit); err != nil {
		t.Fatal(err)
	}
	if err := unix.Setrlimit(unix.RLIMIT_NOFILE, &unix.Rlimit{Max: limit.Max}); err != nil {
		t.Fatal(err)
	}
	session, alive := sessionOf(os.Getpid())
	if err := unix.Setrlimit(unix.RLIMIT_NOFILE, &limit); err != nil {
		t.Fatal(err)
	}
	if !alive || session != want {
		t.Errorf("sessionOf = %d, %v; want %d, true", session, alive, want)
	}
}
