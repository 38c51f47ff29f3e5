package python

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"
)

// Request is one operation of the adapter's.
type Request struct {
	Op string `json:"op"`
	// Config is the text of the cluster's config, and Cluster its name.
	Config  []byte `json:"config,omitempty"`
	Cluster string `json:"cluster"`
	// Lane names a provider object. Requests in different lanes share no lock and no cache.
	Lane string `json:"lane"`
	Args any    `json:"args"`
	// Output, which may be nil, gets what the operation's commands print.
	Output io.Writer `json:"-"`
}

// Error is an exception in the adapter.
type Error struct {
	Message string `json:"message"`
	// Code is the category of Ray's NodeLaunchException, and Status the cloud's HTTP status. Either may be missing.
	Code   string `json:"code"`
	Status int    `json:"status"`
	// Sent is false if the provider was not asked to change anything.
	Sent bool `json:"sent"`
}

func (e *Error) Error() string { return e.Message }

type reply struct {
	ID     uint64          `json:"id"`
	Output string          `json:"output"`
	Result json.RawMessage `json:"result"`
	Error  *Error          `json:"error"`
}

type waiter struct {
	output io.Writer
	reply  chan reply
}

// process is one run of the adapter.
type process struct {
	// ctx ends with the process, and its cause says why.
	ctx    context.Context
	kill   context.CancelCauseFunc
	exited chan struct{}

	sending  sync.Mutex
	requests *os.File

	mu      sync.Mutex
	lastID  uint64
	waiters map[uint64]waiter
}

func start(ctx context.Context, opts Options) (*process, error) {
	theirRequests, requests, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer theirRequests.Close()
	replies, theirReplies, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(err, requests.Close())
	}
	defer theirReplies.Close()

	p := &process{requests: requests, exited: make(chan struct{}), waiters: map[uint64]waiter{}}
	p.ctx, p.kill = context.WithCancelCause(ctx)
	// Only the adapter is killed, and not its group: a provider's machines may be its children.
	cmd := exec.CommandContext(p.ctx, opts.Python, opts.Script)
	cmd.Env, cmd.Stderr, cmd.ExtraFiles = opts.Env, opts.Stderr, []*os.File{theirRequests, theirReplies}
	cmd.SysProcAttr, cmd.WaitDelay = &syscall.SysProcAttr{Setpgid: true}, time.Second
	if err := cmd.Start(); err != nil {
		p.kill(err)
		return nil, errors.Join(err, requests.Close(), replies.Close())
	}
	go func() {
		defer close(p.exited)
		var reading sync.WaitGroup
		reading.Go(func() { p.read(replies) })
		_ = cmd.Wait() // ProcessState says how it ended
		p.kill(fmt.Errorf("the adapter ended (%v)", cmd.ProcessState))
		_, _ = requests.Close(), replies.Close()
		reading.Wait()
	}()
	return p, nil
}

func (p *process) read(replies io.Reader) {
	for decoder := json.NewDecoder(replies); ; {
		var r reply
		if err := decoder.Decode(&r); errors.Is(err, io.EOF) {
			return
		} else if err != nil {
			p.kill(fmt.Errorf("the adapter's reply cannot be read: %w", err))
			return
		}
		p.deliver(r)
	}
}

// deliver holds the lock, so that nothing is written to an output after its call has returned.
func (p *process) deliver(r reply) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch w, waits := p.waiters[r.ID]; {
	case !waits:
	case r.Result != nil || r.Error != nil:
		delete(p.waiters, r.ID)
		w.reply <- r
	case w.output != nil:
		_, _ = io.WriteString(w.output, r.Output) // a full disk must not fail a set-up
	}
}

func (p *process) call(ctx context.Context, request Request, result any) error {
	w := waiter{request.Output, make(chan reply, 1)}
	p.mu.Lock()
	p.lastID++
	id := p.lastID
	p.waiters[id] = w
	p.mu.Unlock()
	defer func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.waiters, id)
	}()

	p.send(id, request)
	select {
	case r := <-w.reply:
		if r.Error != nil {
			return r.Error
		}
		return json.Unmarshal(r.Result, result)
	case <-p.ctx.Done():
		return fmt.Errorf("%w: %w", ErrCutShort, context.Cause(p.ctx))
	case <-ctx.Done():
		p.send(id, Request{Op: "cancel"})
		return fmt.Errorf("%w: %w", ErrCutShort, context.Cause(ctx))
	}
}

// send blocks only while the adapter does not read, for which it is soon killed.
func (p *process) send(id uint64, request Request) {
	p.sending.Lock()
	defer p.sending.Unlock()
	_ = json.NewEncoder(p.requests).Encode(struct { // it fails once the process has ended, which the caller sees
		ID uint64 `json:"id"`
		Request
	}{id, request})
}
