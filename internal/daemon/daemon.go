// Package daemon starts a copy of this program in the background, in place of any that it started before, and waits
// until the copy says that it is healthy.
//
// The copy holds a lock on a file in its folder. The kernel names the holder, so no stale process id is ever signalled.
package daemon

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

const (
	lockName = "up.lock"
	// LogName is the file in the folder that gets the copy's output.
	LogName = "tickscale.log"
	// marker is the variable by which the copy knows itself.
	marker = "TICKSCALE_IS_DETACHED"
	// healthy is the line that ends the copy's reports. Each other line says what it waits for.
	healthy = "healthy"
	// reportsFD is the first of exec.Cmd's ExtraFiles.
	reportsFD    = 3
	stopPatience = 30 * time.Second
)

// Start replaces the copy that runs in a folder with one that has these arguments. It returns the new one's process id.
// A copy that does not become healthy in time is stopped.
func Start(ctx context.Context, dir string, args []string, timeout time.Duration) (int, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return 0, err
	}
	if err := stop(ctx, dir); err != nil {
		return 0, fmt.Errorf("cannot replace the running copy: %w", err)
	}
	logPath := filepath.Join(dir, LogName)
	if err := os.Rename(logPath, logPath+".1"); err != nil && !errors.Is(err, os.ErrNotExist) {
		return 0, err
	}
	cmd, reports, err := spawn(logPath, args)
	if err != nil {
		return 0, err
	}
	defer reports.Close()
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	defer context.AfterFunc(ctx, func() { _ = reports.Close() })()

	waitsFor := "it has not finished starting"
	for lines := bufio.NewScanner(reports); lines.Scan(); waitsFor = lines.Text() {
		if lines.Text() == healthy {
			pid := cmd.Process.Pid
			return pid, cmd.Process.Release()
		}
	}
	timedOut := ctx.Err() != nil
	if timedOut {
		_ = cmd.Process.Signal(syscall.SIGTERM) // it may have ended
	}
	defer time.AfterFunc(stopPatience, func() { _ = cmd.Process.Kill() }).Stop()
	_ = cmd.Wait() // ProcessState says how it ended
	if timedOut {
		return 0, fmt.Errorf("not healthy within %v, so it was stopped: %s\nIts log is %s", timeout, waitsFor, logPath)
	}
	return 0, fmt.Errorf("it ended at once (%v); the end of %s:\n%s", cmd.ProcessState, logPath, tail(logPath))
}

func spawn(logPath string, args []string) (*exec.Cmd, *os.File, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, nil, err
	}
	log, err := os.OpenFile(logPath, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, nil, err
	}
	defer log.Close()
	reports, theirs, err := os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	defer theirs.Close()
	cmd := exec.Command(self, args...)
	cmd.Env, cmd.Stdout, cmd.Stderr, cmd.ExtraFiles = append(os.Environ(), marker+"=1"), log, log, []*os.File{theirs}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		return nil, nil, errors.Join(err, reports.Close())
	}
	return cmd, reports, nil
}

// stop ends the lock's holder, and waits until it has gone.
func stop(ctx context.Context, dir string) error {
	file, err := os.OpenFile(filepath.Join(dir, lockName), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	asked := false
	for began := time.Now(); ctx.Err() == nil; time.Sleep(50 * time.Millisecond) {
		lock := syscall.Flock_t{Type: syscall.F_WRLCK}
		if err := syscall.FcntlFlock(file.Fd(), syscall.F_GETLK, &lock); err != nil || lock.Type == syscall.F_UNLCK {
			return err
		}
		switch waited := time.Since(began); {
		case lock.Pid <= 0 || waited > 2*stopPatience:
			return fmt.Errorf("%s is held by a process that cannot be ended from here", file.Name())
		case waited > stopPatience:
			err = syscall.Kill(int(lock.Pid), syscall.SIGKILL)
		case !asked:
			asked, err = true, syscall.Kill(int(lock.Pid), syscall.SIGTERM)
		}
		if err != nil && !errors.Is(err, syscall.ESRCH) {
			return err
		}
	}
	return ctx.Err()
}

func tail(path string) string {
	const lines = 10
	data, _ := os.ReadFile(path) // the message names the file anyway
	all := strings.Split(strings.TrimSpace(string(data)), "\n")
	return strings.Join(all[max(0, len(all)-lines):], "\n")
}

// Copy is this process, if Start began it.
type Copy struct{ reports io.WriteCloser }

// Attach returns nil in a process that Start did not begin. The lock is held until the process ends.
func Attach(dir string) (*Copy, error) {
	if os.Getenv(marker) == "" {
		return nil, nil
	}
	syscall.CloseOnExec(reportsFD)
	// Not an os.File, which the garbage collector would close.
	fd, err := syscall.Open(filepath.Join(dir, lockName), syscall.O_RDWR|syscall.O_CLOEXEC, 0)
	if err == nil {
		err = syscall.FcntlFlock(uintptr(fd), syscall.F_SETLK, &syscall.Flock_t{Type: syscall.F_WRLCK})
	}
	if err != nil {
		return nil, fmt.Errorf("cannot lock %s; has another copy just started? (%w)", filepath.Join(dir, lockName), err)
	}
	return &Copy{os.NewFile(reportsFD, "reports")}, os.Unsetenv(marker)
}

// Report tells Start what the copy waits for. An empty text says that it is healthy, and is the last.
func (c *Copy) Report(waitsFor string) {
	// Start may have gone, which is no reason to stop.
	if waitsFor != "" {
		_, _ = fmt.Fprintln(c.reports, strings.ReplaceAll(waitsFor, "\n", " "))
		return
	}
	_, _ = fmt.Fprintln(c.reports, healthy)
	_ = c.reports.Close()
}
