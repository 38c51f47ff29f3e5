package process

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"regexp"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

const (
	busyPoll = 100 * time.Millisecond
	restPoll = time.Second
	// readyLine is printed by `ray start` once its raylet has taken a socket name.
	// Two that start together take the same.
	readyLine = "Ray runtime started"
	// maxStartupWait is how long a worker that never prints it holds up the next.
	maxStartupWait = time.Minute
	// listFailureFor is how long a worker that failed to start is listed, unless it is terminated sooner.
	listFailureFor = time.Minute
)

// supervisor is the state of one Run. A new Run rebuilds it from the workers' folders.
type supervisor struct {
	*Provider
	children map[int]bool
	sweeps   map[folder]*sweep
}

// Run starts and ends workers until ctx ends.
func (p *Provider) Run(ctx context.Context) {
	s := &supervisor{Provider: p, children: map[int]bool{}, sweeps: map[folder]*sweep{}}
	var logged string
	for {
		busy, err := s.step(ctx)
		if err != nil && ctx.Err() == nil && err.Error() != logged {
			logged = err.Error()
			p.opts.Log.WarnContext(ctx, "cannot look after the workers", "error", err)
		}
		pause := restPoll
		if busy {
			pause = busyPoll
		}
		select {
		case <-time.After(pause):
		case <-p.wake:
		case <-ctx.Done():
			return
		}
	}
}

// step moves each worker on once, and says whether any is starting or stopping.
func (s *supervisor) step(ctx context.Context) (busy bool, err error) {
	maps.DeleteFunc(s.children, func(pid int, _ bool) bool {
		reaped, err := unix.Wait4(pid, nil, unix.WNOHANG, nil)
		return reaped == pid || errors.Is(err, unix.ECHILD)
	})
	unlock, err := s.dir.lock(ctx)
	if err != nil {
		return false, err
	}
	defer unlock()
	workers, _, err := s.dir.workers()

	var waiting, stopping []worker
	starting := false
	for _, w := range workers {
		err = errors.Join(err, s.observe(ctx, w))
		switch {
		case w.has(stopFile):
			stopping = append(stopping, w)
		case w.has(pidFile):
			starting = starting || !w.has(readyFile)
		case w.held():
			starting = true
		default:
			waiting = append(waiting, w)
		}
	}
	if len(waiting) > 0 && !starting {
		err = errors.Join(err, s.start(ctx, waiting[0]))
	}
	sweeping, stopErr := s.stop(ctx, stopping)
	return starting || sweeping || len(waiting) > 0, errors.Join(err, stopErr)
}

// observe notes that a started worker has come up, or has exited.
func (s *supervisor) observe(ctx context.Context, w worker) error {
	if !w.has(pidFile) || w.has(stopFile) {
		return nil
	}
	running := w.running()
	if !w.has(readyFile) {
		log, _ := w.read(logFile)
		if strings.Contains(log, readyLine) || running && w.age(pidFile) > maxStartupWait {
			return w.mark(readyFile, "")
		}
		if !running {
			return s.fail(ctx, w, fmt.Sprintf("`ray start` exited: %s (see %s)", lastLine(log), s.dir.path("ended", w.id(), logFile)))
		}
	}
	if running {
		return nil
	}
	s.opts.Log.InfoContext(ctx, "a worker has exited", "machine", w.id())
	return w.mark(stopFile, "")
}

// running says whether `ray start` itself still runs. Its children may hold the lock longer.
func (w worker) running() bool {
	pid := w.pid()
	if pid <= 0 {
		return w.held()
	}
	session, alive := sessionOf(pid)
	return alive && session == pid && w.held()
}

// colour matches the escapes that Ray writes even to a file.
var colour = regexp.MustCompile("\x1b\\[[0-9;]*m")

func lastLine(log string) string {
	log = strings.TrimSpace(colour.ReplaceAllString(log, ""))
	if token := os.Getenv("RAY_AUTH_TOKEN"); token != "" {
		log = strings.ReplaceAll(log, token, "[token]")
	}
	line := log[strings.LastIndexByte(log, '\n')+1:]
	return line[:min(len(line), 300)]
}

func (s *supervisor) start(ctx context.Context, w worker) error {
	pid, err := s.spawn(w)
	if errors.Is(err, unix.EWOULDBLOCK) {
		return nil
	} else if err != nil {
		return s.fail(ctx, w, err.Error())
	}
	s.children[pid] = true
	s.opts.Log.InfoContext(ctx, "started a worker", "machine", w.id(), "type", w.NodeType, "pid", pid, "log", w.path(logFile))
	return nil
}

func (s *supervisor) fail(ctx context.Context, w worker, cause string) error {
	s.opts.Log.WarnContext(ctx, "a worker failed to start", "machine", w.id(), "error", cause)
	return errors.Join(w.mark(failureFile, cause), w.mark(stopFile, ""))
}

// stop signals the workers' processes, and retires each worker that has none left.
func (s *supervisor) stop(ctx context.Context, workers []worker) (sweeping bool, err error) {
	old := s.sweeps
	s.sweeps = map[folder]*sweep{}
	if len(workers) == 0 {
		return false, nil
	}
	table, err := readProcesses()
	if err != nil {
		return false, err
	}
	for _, w := range workers {
		// A process that was spawned just before a crash now cannot become Ray.
		if markErr := w.mark(pidFile, "0"); markErr != nil {
			err = errors.Join(err, markErr)
			continue
		}
		sw := old[w.folder]
		if sw == nil {
			sw = &sweep{began: time.Now()}
		}
		s.sweeps[w.folder] = sw
		switch {
		case sw.signal(w, table, s.opts.StopGrace) || w.held():
			sweeping = sweeping || time.Since(sw.began) < 2*s.opts.StopGrace
		case !w.has(failureFile) || w.has(dismissedFile) || w.age(failureFile) > listFailureFor:
			err = errors.Join(err, s.dir.retire(w.folder))
			s.opts.Log.InfoContext(ctx, "a worker has ended", "machine", w.id())
		}
	}
	return sweeping, err
}
