package raybridge

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/tickscale/tickscale/internal/wait"
	"github.com/tickscale/tickscale/services/raybridge/internal/gcs"
	"github.com/tickscale/tickscale/services/raybridge/internal/view"
)

const (
	retryPause = 500 * time.Millisecond
	// Ray's state changes once a pull period, so a few polls in each add little delay.
	pollsPerPull                = 5
	shortestPause, longestPause = 20 * time.Millisecond, 250 * time.Millisecond
	// A poll is followed by a pause of restFactor times its cost, which spares both the bridge and the GCS.
	restFactor  = 10
	longestRest = 5 * time.Second
)

// poll follows the GCS through its restarts and replacements, until ctx ends.
func (s *Service) poll(ctx context.Context) {
	var last *session
	for {
		cluster, err := gcs.Open(ctx, s.conn)
		if err == nil {
			last = s.newSession(cluster, last)
			err = last.run(ctx)
		}
		s.lastPoll.Store(nil)
		s.reporter.Suspend()
		if ctx.Err() != nil {
			return
		}
		if err != nil && !gcs.Replaced(err) {
			s.warnings.set(warnUnreachable, fmt.Sprintf("cannot read Ray's GCS at %s: %s", s.opts.Address, gcs.Explain(err)))
		}
		if !wait.For(ctx, retryPause) {
			return
		}
	}
}

// run polls until a poll fails, and returns nil if the GCS has restarted or ctx has ended.
func (c *session) run(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer c.tasks.Wait()
	defer cancel()
	c.survey.start(ctx, &c.tasks)
	c.tasks.Go(func() { c.survey.moveWork(ctx) })
	pace, floor := pacer{pullPeriod: c.opts.PullPeriod}, keyedFloor{gcs: c.gcs}
	for version := int64(0); ; {
		askedAt := time.Now()
		reply, err := c.gcs.Status(ctx)
		if err != nil {
			return err
		}
		state := reply.GetClusterResourceState()
		answeredAt := time.Now()
		if err := floor.addTo(ctx, state); err != nil {
			return err
		}
		aside := time.Since(answeredAt) // no cost of the poll's, since it has a period of its own
		c.warnings.set(warnUnreachable, "")
		c.warnings.set(warnFloorUnreadable, floor.fault)
		if state.GetClusterResourceStateVersion() < version {
			c.log.WarnContext(ctx, "Ray's GCS has restarted")
			return nil
		}
		version = state.GetClusterResourceStateVersion()
		if !askedAt.Before(c.trustFrom) {
			c.reading = view.Translate(state, time.Now(), c.reading)
			c.lastPoll.Store(&pollResult{gcs: c.gcs, survey: c.survey, reading: c.reading, stored: reply.GetAutoscalingState(), askedAt: askedAt})
			c.step(ctx)
		}
		if !wait.For(ctx, pace.after(time.Since(askedAt)-aside)) {
			return nil
		}
	}
}

// pacer works out the pause between polls.
type pacer struct {
	pullPeriod time.Duration
	costs      []time.Duration // of the last few polls
}

// after goes by the cheapest recent poll, since one slow poll says nothing about the cluster's size.
func (p *pacer) after(cost time.Duration) time.Duration {
	const remembered = 8
	p.costs = append(p.costs[max(0, len(p.costs)-remembered+1):], cost)
	pause := min(max(p.pullPeriod/pollsPerPull, shortestPause), longestPause)
	return max(pause, min(restFactor*slices.Min(p.costs), longestRest))
}
