package client

import (
	"context"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// ReporterOptions configures a Reporter. The zero value is usable.
type ReporterOptions struct {
	// OnDrain answers drains of this source's nodes. Without it none is answered, so no idle node is ended.
	OnDrain DrainFunc
	// DrainConcurrency bounds the calls of OnDrain that run at once. The default is 16.
	DrainConcurrency int
	// Follower supplies the snapshots for OnDrain, if the caller runs one anyway. Otherwise the reporter runs its own.
	Follower *Follower
	// MaxAge is how long a section is repeated after the Update that last set it. A caller that polls its
	// framework should set it, so that the view goes stale when the polls fail or hang. Zero means for ever.
	MaxAge time.Duration
	// Heartbeat is how often an unchanged view is sent again. The default is 2 seconds; keep it under 10.
	Heartbeat time.Duration
	// OnError is told of each report that failed, from Run's goroutine. Use status.Code to tell a bad view
	// (InvalidArgument) from an outage. The reporter tries again either way.
	OnError func(error)
}

// Reporter keeps the server informed of one source's nodes and waiting work. It sends a change at
// once, nodes as deltas, and repeats the view as a heartbeat and after any failure. Nothing is
// launched until it has been given both nodes and demand. It is safe for concurrent use.
type Reporter struct {
	client *Client
	source string
	opts   ReporterOptions
	wake   chan struct{}

	mu        sync.Mutex
	nodes     nodeSet
	demand    demandSet
	framework *apiv1.Framework
	warnings  []*apiv1.Warning
	answers   map[string]*apiv1.DrainAnswer // not yet sent, by node id
	next      *outcome                      // of the next report to be built
}

// outcome is the server's verdict on a report. Its fields are set before done is closed.
type outcome struct {
	done chan struct{}
	tick uint64
	err  error
}

// NewReporter returns a reporter for the named source, which sends nothing until Run.
func (c *Client) NewReporter(source string, opts ReporterOptions) *Reporter {
	if opts.Heartbeat <= 0 {
		opts.Heartbeat = 2 * time.Second
	}
	if opts.DrainConcurrency <= 0 {
		opts.DrainConcurrency = 16
	}
	return &Reporter{
		client: c, source: source, opts: opts,
		wake: make(chan struct{}, 1),
		// A random start keeps a delta from landing on a version of another run of this source.
		nodes:   nodeSet{byID: map[string]*apiv1.ReportedNode{}, version: rand.Uint64() >> 1},
		demand:  demandSet{work: &apiv1.DemandSection{}, version: rand.Uint64() >> 1},
		answers: map[string]*apiv1.DrainAnswer{},
		next:    &outcome{done: make(chan struct{})},
	}
}

// Update sets the parts of the view that are given, and returns without waiting for the server.
// It copies what it keeps, so the caller may reuse the messages. It fails, and changes nothing,
// if a node's id is empty or repeated; for the server's verdict, call Flush or set OnError.
func (r *Reporter) Update(view View) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	now, urgent := time.Now(), false
	vouch := func(s *section, changed bool) {
		urgent = urgent || changed || !s.live(now, r.opts.MaxAge)
		s.setAt, s.due = now, true
	}
	if view.Nodes != nil {
		changed, err := r.nodes.update(view.Nodes)
		if err != nil {
			return err
		}
		vouch(&r.nodes.section, changed)
	}
	if view.Demand != nil {
		// While work waits a later as_of counts as a change too: it decides which usage counts against that work.
		vouch(&r.demand.section, r.demand.update(view.Demand) || r.demand.waiting())
	}
	if view.Framework != nil && !proto.Equal(r.framework, view.Framework) {
		r.framework, urgent = proto.CloneOf(view.Framework), true
	}
	if urgent {
		r.signal()
	}
	return nil
}

// Suspend says that the caller has lost sight of its framework. Neither section is sent until
// Update sets it again, so the view goes stale and nothing is launched or ended on old reports.
// Warnings are still sent.
func (r *Reporter) Suspend() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.nodes.section, r.demand.section = section{}, section{}
}

// SetWarnings replaces what `tickscale status` shows for this source.
func (r *Reporter) SetWarnings(warnings ...*apiv1.Warning) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if slices.EqualFunc(r.warnings, warnings, func(a, b *apiv1.Warning) bool { return proto.Equal(a, b) }) {
		return
	}
	r.warnings = nil
	for _, warning := range warnings {
		r.warnings = append(r.warnings, proto.CloneOf(warning))
	}
	r.signal()
}

// Flush waits until the server has everything that was set before the call, and returns the first
// tick that shows it. It waits out an outage, and returns the server's error if the report is
// refused: InvalidArgument for a bad view. Run must be running.
func (r *Reporter) Flush(ctx context.Context) (tick uint64, err error) {
	for {
		r.mu.Lock()
		next := r.next
		r.mu.Unlock()
		r.signal()
		select {
		case <-next.done:
			if next.err == nil || refused(next.err) {
				return next.tick, next.err
			}
		case <-ctx.Done():
			return 0, ctx.Err()
		}
	}
}

// Run reports and answers drains until ctx ends, and then returns nil. Call it once.
func (r *Reporter) Run(ctx context.Context) error {
	var tasks sync.WaitGroup
	defer tasks.Wait()
	if r.opts.OnDrain != nil {
		follower := r.opts.Follower
		if follower == nil {
			follower = r.client.NewFollower()
			tasks.Go(func() { _ = follower.Run(ctx) })
		}
		tasks.Go(func() { r.answerDrains(ctx, follower) })
	}
	r.sendReports(ctx)
	return nil
}

func (r *Reporter) signal() {
	select {
	case r.wake <- struct{}{}:
	default:
	}
}
