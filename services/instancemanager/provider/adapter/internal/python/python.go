// Package python runs the adapter, a Python program that drives Ray's own providers, and restarts it when it crashes or
// hangs. A request is never sent twice: one that a restart cuts short ends with ErrCutShort.
package python

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/tickscale/tickscale/internal/wait"
)

// Source is the adapter.
//
//go:embed adapter.py
var Source []byte

// ErrCutShort marks a request that got no reply. Any part of it may have been carried out.
var ErrCutShort = errors.New("cut short")

// Limits say when the adapter counts as hung.
type Limits struct {
	// Ping is for an answer from the adapter itself, which first has to import Ray.
	Ping time.Duration
	// Change is for a provider's call that creates or ends machines, and Read for any other.
	Change, Read time.Duration
}

// defaultLimits outlast Azure's wait for a deployment, and its list of some hundred machines.
var defaultLimits = Limits{Ping: time.Minute, Change: 20 * time.Minute, Read: 5 * time.Minute}

// Options say how to run the adapter.
type Options struct {
	// Script is the path of a copy of Source.
	Python, Script string
	Env            []string
	Stderr         io.Writer
	Limits         Limits
	Log            *slog.Logger
}

// Supervisor keeps one adapter running.
type Supervisor struct {
	opts     Options
	ctx      context.Context
	stop     context.CancelFunc
	watchers sync.WaitGroup

	mu        sync.Mutex
	current   *process
	startedAt time.Time
}

// New returns a supervisor, which starts the adapter with the first call.
func New(opts Options) *Supervisor {
	opts.Limits = cmp.Or(opts.Limits, defaultLimits)
	s := &Supervisor{opts: opts}
	s.ctx, s.stop = context.WithCancel(context.Background())
	return s
}

// Close ends the adapter and the commands that it runs.
func (s *Supervisor) Close() {
	s.stop()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.watchers.Wait()
}

// Call sends a request, and decodes its result. The error is an *Error or ErrCutShort, unless the reply is malformed.
func (s *Supervisor) Call(ctx context.Context, request Request, result any) error {
	p, err := s.running()
	if err != nil {
		return &Error{Message: "cannot start the adapter: " + err.Error()}
	}
	return p.call(ctx, request, result)
}

func (s *Supervisor) running() (*process, error) {
	const leastLife = 2 * time.Second // so that an adapter which dies at once does not take a core
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.current != nil {
		if s.current.ctx.Err() == nil {
			return s.current, nil
		}
		<-s.current.exited
	}
	wait.For(s.ctx, leastLife-time.Since(s.startedAt))
	p, err := start(s.ctx, s.opts) // it fails once ctx has ended
	if err != nil {
		return nil, err
	}
	s.current, s.startedAt = p, time.Now()
	s.watchers.Go(func() { s.watch(p) })
	return p, nil
}

// progress is the answer to a ping.
type progress struct {
	Calls           []runningCall `json:"calls"`
	SecondsSinceTag float64       `json:"seconds_since_tag"`
}

// runningCall is a call to a provider that has yet to return.
type runningCall struct {
	Name    string  `json:"name"`
	Seconds float64 `json:"seconds"`
}

func (c runningCall) changes() bool {
	return c.Name == "create_node_with_resources_and_labels" || c.Name == "terminate_nodes"
}

// watch kills a process that hangs, and returns once it has ended.
func (s *Supervisor) watch(p *process) {
	limits := s.opts.Limits
	pings := time.NewTicker(limits.Ping / 12)
	defer pings.Stop()
	for lastChange := time.Now(); p.ctx.Err() == nil; {
		var now progress
		deadline := time.AfterFunc(limits.Ping, func() { p.kill(fmt.Errorf("the adapter did not answer for %v", limits.Ping)) })
		_ = p.call(p.ctx, Request{Op: "ping"}, &now) // it fails only if the process has ended
		deadline.Stop()
		if slices.ContainsFunc(now.Calls, runningCall.changes) {
			lastChange = time.Now()
		}
		if err := limits.overrun(now.Calls, min(time.Since(lastChange), seconds(now.SecondsSinceTag))); err != nil {
			p.kill(err)
		}
		select {
		case <-pings.C:
		case <-p.ctx.Done():
		}
	}
	<-p.exited
	if s.ctx.Err() == nil {
		s.opts.Log.Warn("restarting the adapter", "cause", context.Cause(p.ctx))
	}
}

func seconds(s float64) time.Duration { return time.Duration(s * float64(time.Second)) }

// overrun does not count the time in which a read may have waited for a lock: behind a change, or behind a queue of
// tag writes that still moves.
func (l Limits) overrun(calls []runningCall, sinceBusy time.Duration) error {
	for _, call := range calls {
		took, limit := seconds(call.Seconds), l.Change
		if !call.changes() {
			took, limit = min(took, sinceBusy), l.Read
		}
		if took > limit {
			return fmt.Errorf("the provider's %s did not return within %v", call.Name, limit)
		}
	}
	return nil
}
