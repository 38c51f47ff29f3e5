package raybridge

import (
	"context"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/client"
	"github.com/tickscale/tickscale/services/raybridge/internal/census"
	"github.com/tickscale/tickscale/services/raybridge/internal/gcs"
	"github.com/tickscale/tickscale/services/raybridge/internal/view"
)

const (
	// A view in which only the time has moved is sent this often: sooner while new usage settles.
	refreshSettling, refreshQuiet = 100 * time.Millisecond, time.Second

	// devicePatience covers a worker's start: its devices are taken before it can say so.
	devicePatience = 30 * time.Second

	remedyFlag = "start tickscale with --ray-unstick-gpus to buy a node and move it there"
)

// session is an unbroken run of polls. Only the polling goroutine uses it.
type session struct {
	*Service
	gcs       *gcs.Client
	span      time.Duration
	trustFrom time.Time
	tasks     sync.WaitGroup

	reading   *view.Reading
	window    *view.Window
	inventory view.Inventory
	queues    view.Queues
	inspector *inspector
	survey    *survey
	unsticker *view.Unsticker
	pusher    *pusher
	pushed    chan struct{}

	sentNodes  map[string]*apiv1.ReportedNode // nil before the first report
	sentDemand *apiv1.DemandSection
	sentAt     time.Time
	settledAt  time.Time // when the last change to a node will count against the demand
}

func (s *Service) newSession(cluster *gcs.Client, last *session) *session {
	span, survey := view.Span(s.opts.PullPeriod), s.newSurvey(cluster)
	c := &session{
		Service: s, gcs: cluster, span: span, window: view.NewWindow(span), unsticker: view.NewUnsticker(span),
		inspector: newInspector(cluster, survey.raylets, s.log), survey: survey, pusher: &pusher{gcs: cluster}, pushed: make(chan struct{}, 1),
	}
	switch {
	case last == nil:
		s.log.Info("connected to Ray", "address", s.opts.Address, "cluster", cluster.ClusterID())
	case last.gcs.ClusterID() != cluster.ClusterID():
		s.log.Warn("Ray's head was replaced; following the new cluster", "cluster", cluster.ClusterID())
	default:
		// The GCS may have restarted, and until its first pull it shows every node free and no demand.
		c.trustFrom, c.unsticker = time.Now().Add(span), last.unsticker
		c.unsticker.Done(time.Now())
	}
	return c
}

// step reports the newest reading, and starts the work that it calls for.
func (c *session) step(ctx context.Context) {
	r := c.reading
	c.collect()
	nodes := c.inventory.Nodes(r)
	stuckShapes := view.StuckShapes(r, nodes, c.queues)
	remedy := func(*view.StuckShape) string { return remedyFlag }
	if c.opts.UnstickGPUs {
		c.unsticker.Observe(r, stuckShapes)
		remedy = c.unsticker.Remedy
	}
	settled, known := c.window.Settle(r)
	var demand *apiv1.DemandSection
	if known {
		demand = &apiv1.DemandSection{Demand: view.Requests(settled.Demand, stuckShapes, remedy), Gangs: settled.Gangs, Minimum: r.MinimumRequests()}
	}
	var doubts census.Doubts
	c.survey.with(func(known *census.Census) {
		nodes, doubts = known.Nodes(r, nodes), known.Doubts(r.At)
		if demand != nil {
			demand.Demand, demand.Gangs = known.NameRequests(demand.GetDemand()), known.NameGangs(demand.GetGangs())
		}
	})
	c.send(ctx, nodes, demand, settled.AsOf)
	c.warnOf(doubts)

	c.inspect(ctx, len(stuckShapes) > 0)
	c.unstick(ctx, stuckShapes)
	c.warnings.setList(warnSetAside, "part of Ray's state is set aside: %s", r.SetAside)
	c.warnings.setList(warnDevices, "%s. Such a node is planned with its unexplained use packed tightly, so work may wait on it "+
		"without buying a node. Unless a worker is still starting there, check that tickscale can reach the raylet's port", c.inventory.Doubts(c.span+devicePatience))
	c.warnings.setList(warnUnstickFailed, "--ray-unstick-gpus could not move work of this shape, and buys no node for it while it waits: %s",
		c.unsticker.GivenUp())
}

// collect takes the results of background work that has ended.
func (c *session) collect() {
	select {
	case found := <-c.inspector.results:
		c.inspector.busy = false
		for _, answer := range found.answers {
			c.inventory.Learn(answer.node, answer.holdings, answer.source, c.reading.At)
		}
		if found.queues != nil {
			c.queues = found.queues
		}
	default:
	}
	select {
	case <-c.pushed:
		c.unsticker.Done(c.reading.At)
	default:
	}
}

// send hands the reporter what has changed. The demand is nil while it is not known.
func (c *session) send(ctx context.Context, nodes []*apiv1.ReportedNode, demand *apiv1.DemandSection, demandAsOf time.Time) {
	now := c.reading.At
	update := client.View{Nodes: c.changes(nodes)}
	changed := !update.Nodes.Partial || len(update.Nodes.List)+len(update.Nodes.Removed) > 0
	if changed {
		c.settledAt = now.Add(c.span)
	}
	refresh := refreshQuiet
	if c.sentAt.Before(c.settledAt) {
		refresh = refreshSettling
	}
	if !changed && now.Sub(c.sentAt) < refresh && proto.Equal(demand, c.sentDemand) {
		return
	}
	if demand != nil {
		update.Demand = &apiv1.DemandSection{AsOf: timestamppb.New(demandAsOf), Demand: demand.Demand, Gangs: demand.Gangs, Minimum: demand.Minimum}
	}
	c.sentDemand, c.sentAt = demand, now
	if err := c.reporter.Update(update); err != nil {
		c.sentNodes = nil
		c.log.ErrorContext(ctx, "cannot report Ray's nodes", "error", err)
	}
}

func (c *session) changes(nodes []*apiv1.ReportedNode) *client.Nodes {
	out := &client.Nodes{AsOf: c.reading.At, Partial: c.sentNodes != nil}
	if c.sentNodes == nil {
		c.sentNodes = make(map[string]*apiv1.ReportedNode, len(nodes))
	}
	for _, node := range nodes {
		if c.sentNodes[node.GetId()] != node {
			c.sentNodes[node.GetId()] = node
			out.List = append(out.List, node)
		}
	}
	if len(c.sentNodes) > len(nodes) {
		for id := range c.sentNodes {
			if c.reading.Node(id) == nil {
				delete(c.sentNodes, id)
				out.Removed = append(out.Removed, id)
			}
		}
	}
	return out
}

// inspect asks about devices in the background, since a raylet may be slow or out of reach.
func (c *session) inspect(ctx context.Context, anyStuck bool) {
	if c.inspector.busy {
		return
	}
	nodes := c.inventory.Due(c.reading)
	if len(nodes) > 0 || anyStuck {
		c.inspector.busy = true
		c.tasks.Go(func() { c.inspector.results <- c.inspector.inspect(ctx, nodes, anyStuck) })
	}
}

func (c *session) unstick(ctx context.Context, stuckShapes []*view.StuckShape) {
	snapshot, _ := c.follower.Latest()
	if !c.opts.UnstickGPUs || !c.mayWrite() || snapshot.GetPaused() {
		return
	}
	fillers := c.unsticker.Next(stuckShapes, c.reading.At)
	if len(fillers) == 0 {
		return
	}
	c.log.InfoContext(ctx, "pushing stuck work off its nodes with filler groups", "nodes", len(fillers), "first", fillers[0].NodeID)
	c.tasks.Go(func() {
		if err := c.pusher.push(ctx, fillers); err != nil && ctx.Err() == nil {
			c.log.WarnContext(ctx, "cannot push stuck work", "error", err)
		}
		c.pushed <- struct{}{}
	})
}
