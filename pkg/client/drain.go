package client

import (
	"context"
	"strings"
	"sync"
	"time"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// DrainFunc asks the framework to drain a node. node.FrameworkId is the id that was reported, and
// node.Instance.Drain the request: unless it has Force, refuse if the node is not idle. After
// accepting, place no more work there, and report the node DEAD once it has stopped.
//
// It is called once for each drain, with a deadline, and for several nodes at once. An error means
// that the framework could not be asked: it is called again while the drain stands.
type DrainFunc func(ctx context.Context, node *apiv1.Node) (Answer, error)

// Answer is the framework's answer to a drain.
type Answer struct {
	Accepted bool
	// Reason tells why the drain is refused.
	Reason string
}

const (
	drainTimeout    = 30 * time.Second
	drainRetryPause = time.Second
	maxReasonBytes  = 8192
)

type drainKey struct{ node, drain string }

// drain is one request that the newest snapshot shows.
type drain struct {
	node   *apiv1.Node
	asking bool
	answer *apiv1.DrainAnswer
	again  time.Time // when to ask again after an error, or to repeat the answer
}

type drainResult struct {
	drain  *drain
	answer *apiv1.DrainAnswer // nil after an error
}

// drainer is the state of answerDrains, whose goroutine alone uses it.
type drainer struct {
	reporter *Reporter
	open     map[drainKey]*drain
	queue    []*drain
}

func (r *Reporter) answerDrains(ctx context.Context, follower *Follower) {
	var calls sync.WaitGroup
	defer calls.Wait()
	d := &drainer{reporter: r}
	results := make(chan drainResult, r.opts.DrainConcurrency)
	running := 0
	snapshot, newer := follower.Latest()
	d.observe(snapshot)
	for ctx.Err() == nil {
		for ; len(d.queue) > 0 && running < r.opts.DrainConcurrency; d.queue = d.queue[1:] {
			next, node := d.queue[0], d.queue[0].node
			next.asking = true
			running++
			calls.Go(func() { results <- drainResult{next, r.ask(ctx, node)} })
		}
		select {
		case <-ctx.Done():
		case <-newer:
			snapshot, newer = follower.Latest()
			d.observe(snapshot)
		case result := <-results:
			running--
			d.settle(result)
		}
	}
}

// observe rebuilds the queue, so that a drain which was called off while it waited is never begun.
func (d *drainer) observe(snapshot *apiv1.Snapshot) {
	mayEnd := !snapshot.GetStale() && !snapshot.GetPaused() && !snapshot.GetDryRun()
	now, before := time.Now(), d.open
	d.open, d.queue = map[drainKey]*drain{}, nil
	for _, node := range snapshot.GetNodes() {
		instance := node.GetInstance()
		if node.GetState() != apiv1.Node_STOP_REQUESTED || instance.GetDrain() == nil || instance.GetSource() != d.reporter.source {
			continue
		}
		key := drainKey{node.GetId(), instance.GetDrain().GetId()}
		one := before[key]
		if one == nil {
			one = &drain{}
		}
		one.node, d.open[key] = node, one
		switch {
		case one.asking || now.Before(one.again):
		case one.answer != nil: // the leader that got the answer may have died before storing it
			d.send(one)
		case mayEnd:
			d.queue = append(d.queue, one)
		}
	}
}

func (d *drainer) settle(result drainResult) {
	one := result.drain
	one.asking, one.answer, one.again = false, result.answer, time.Now().Add(drainRetryPause)
	if one.answer != nil && d.open[drainKey{one.answer.GetNodeId(), one.answer.GetDrainId()}] == one {
		d.send(one)
	}
}

func (d *drainer) send(one *drain) {
	r := d.reporter
	one.again = time.Now().Add(r.opts.Heartbeat)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.answers[one.answer.GetNodeId()] = one.answer
	r.signal()
}

func (r *Reporter) ask(ctx context.Context, node *apiv1.Node) *apiv1.DrainAnswer {
	call, cancel := context.WithTimeout(ctx, drainTimeout)
	defer cancel()
	answer, err := r.opts.OnDrain(call, node)
	if err != nil {
		if ctx.Err() == nil {
			r.client.log.WarnContext(ctx, "cannot ask for a drain; trying again", "node", node.GetId(), "error", err)
		}
		return nil
	}
	return &apiv1.DrainAnswer{
		NodeId:   node.GetId(),
		DrainId:  node.GetInstance().GetDrain().GetId(),
		Accepted: answer.Accepted,
		// A reason that the server would refuse must not hold up the reports that carry it.
		Reason: strings.ToValidUTF8(answer.Reason[:min(len(answer.Reason), maxReasonBytes)], ""),
	}
}
