package harness

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

const (
	startTimeout = 2 * time.Minute
	stopTimeout  = 30 * time.Second
	shownLines   = 80
)

// Process is a program that runs in the background, in a process group of its own.
type Process struct {
	t    testing.TB
	name string
	cmd  *exec.Cmd
	log  string
	done chan struct{}
}

// Start runs a program until it is stopped or the test ends. Its whole process group is killed then.
func Start(t testing.TB, name string, cmd *exec.Cmd) *Process {
	t.Helper()
	p := &Process{t: t, name: name, cmd: cmd, log: filepath.Join(t.TempDir(), "output"), done: make(chan struct{})}
	log, err := os.Create(p.log)
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		t.Fatalf("starting %s: %v", name, err)
	}
	go func() {
		defer close(p.done)
		_ = cmd.Wait() // Wait reports the status
	}()
	t.Cleanup(p.cleanUp)
	return p
}

func (p *Process) cleanUp() {
	_ = syscall.Kill(-p.PID(), syscall.SIGKILL) // the group may be gone
	<-p.done
	if p.t.Failed() {
		lines := strings.Split(strings.TrimSpace(p.Output()), "\n")
		p.t.Logf("the end of the output of %s:\n%s", p.name, strings.Join(lines[max(0, len(lines)-shownLines):], "\n"))
	}
}

// Again starts the same command line anew, once this process has ended.
func (p *Process) Again() *Process {
	p.t.Helper()
	p.Wait(stopTimeout)
	cmd := exec.Command(p.cmd.Path, p.cmd.Args[1:]...)
	cmd.Env, cmd.Dir = p.cmd.Env, p.cmd.Dir
	return Start(p.t, p.name, cmd)
}

// PID returns the process's id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Output returns all that the process has written so far, on both streams.
func (p *Process) Output() string {
	data, err := os.ReadFile(p.log)
	if err != nil {
		p.t.Errorf("reading the output of %s: %v", p.name, err)
	}
	return string(data)
}

// Running says whether the process has yet to end.
func (p *Process) Running() bool {
	select {
	case <-p.done:
		return false
	default:
		return true
	}
}

// Signal signals the process alone, and not its children.
func (p *Process) Signal(signal syscall.Signal) {
	p.t.Helper()
	if err := p.cmd.Process.Signal(signal); err != nil {
		p.t.Fatalf("sending %v to %s: %v", signal, p.name, err)
	}
}

// Wait waits for the process to end and returns its exit status, which is -1 after a fatal signal.
func (p *Process) Wait(timeout time.Duration) int {
	p.t.Helper()
	select {
	case <-p.done:
	case <-time.After(timeout):
		p.t.Fatalf("%s still runs after %v", p.name, timeout)
	}
	return p.cmd.ProcessState.ExitCode()
}

// Stop sends SIGTERM, waits, and returns the exit status.
func (p *Process) Stop() int {
	p.t.Helper()
	p.Signal(syscall.SIGTERM)
	return p.Wait(stopTimeout)
}

// Kill is kill -9 of the process alone, and waits for its end.
func (p *Process) Kill() {
	p.t.Helper()
	p.Signal(syscall.SIGKILL)
	p.Wait(stopTimeout)
}

// Await polls until check returns nil. It fails the test at once if the process ends first.
func (p *Process) Await(what string, check func() error) {
	p.t.Helper()
	Eventually(p.t, startTimeout, p.name+": "+what, func() error {
		running := p.Running()
		err := check()
		if err != nil && !running {
			p.t.Fatalf("%s ended (%v) while the test waited for %s: %v", p.name, p.cmd.ProcessState, what, err)
		}
		return err
	})
}

// AwaitPort waits until HOST:PORT takes connections.
func (p *Process) AwaitPort(address string) {
	p.t.Helper()
	p.Await("port "+address, func() error {
		conn, err := net.DialTimeout("tcp", address, time.Second)
		if err != nil {
			return err
		}
		return conn.Close()
	})
}

// AwaitOutput waits until the process has written the text.
func (p *Process) AwaitOutput(text string) {
	p.t.Helper()
	p.Await("output", func() error {
		if !strings.Contains(p.Output(), text) {
			return fmt.Errorf("no %q yet", text)
		}
		return nil
	})
}
