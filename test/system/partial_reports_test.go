package system

import (
	"context"
	"hash/crc32"
	"slices"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/tickscale/tickscale/internal/sim/simworld"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// reporterConn is the simulator's connection, which is that of the reporter's present life.
type reporterConn struct{ atomic.Pointer[spoiler] }

func (c *reporterConn) Invoke(ctx context.Context, method string, request, reply any, _ ...grpc.CallOption) error {
	req := &apiv1.ReportRequest{}
	share(req, request.(proto.Message))
	return c.Load().report(ctx, method, req, reply)
}

func (c *reporterConn) NewStream(ctx context.Context, desc *grpc.StreamDesc, method string, _ ...grpc.CallOption) (grpc.ClientStream, error) {
	return c.Load().link.NewStream(ctx, desc, method)
}

// spoiler loses, splits and thins out reports. The SDK sends one at a time.
type spoiler struct {
	run       *run
	link      *link
	held      *apiv1.DemandSection
	heldUntil time.Time
}

func (t *spoiler) report(ctx context.Context, method string, req *apiv1.ReportRequest, reply any) error {
	if t.run.reportsLost.Load() {
		t.run.count(answersLost)
		return errUnreachable
	}
	if err := t.hideNodes(req); err != nil {
		return err
	}
	t.holdDemand(req)
	d := t.link.from.dice
	if !t.run.suffers(splitReports) || !d.chance(0.3) {
		return t.link.Invoke(ctx, method, req, reply)
	}
	parts := []*apiv1.ReportRequest{req, {Source: req.GetSource(), Demand: req.GetDemand()}}
	req.Demand = nil
	if d.chance(0.5) {
		slices.Reverse(parts)
	}
	t.run.count(splitReports)
	if err := t.link.Invoke(ctx, method, parts[0], reply); err != nil {
		return err
	}
	if err := wait(ctx, d.span(0, 2*time.Second)); err != nil {
		return err
	}
	return t.link.Invoke(ctx, method, parts[1], reply)
}

// holdDemand goes on sending an old section, under its own stamp, beside new usage.
func (t *spoiler) holdDemand(req *apiv1.ReportRequest) {
	switch d := t.link.from.dice; {
	case req.GetDemand() == nil:
	case time.Now().Before(t.heldUntil):
		t.run.count(laggingDemand)
		req.Demand = t.held
	case t.run.suffers(laggingDemand):
		t.held, t.heldUntil = req.GetDemand(), time.Now().Add(d.span(0, longestLag))
	}
}

// hideNodes drops nodes from a section while the view is partial or empty.
func (t *spoiler) hideNodes(req *apiv1.ReportRequest) error {
	section, empty := req.GetNodes(), t.run.viewEmpty.Load()
	if section == nil || !empty && !t.run.viewPartial.Load() {
		return nil
	}
	if section.BaseVersion != nil {
		return status.Error(codes.FailedPrecondition, "send the whole section")
	}
	req.Nodes = &apiv1.NodesSection{AsOf: section.GetAsOf()} // with no version, so that no delta builds on it
	if empty {
		t.run.count(emptyViews)
	} else {
		t.run.count(partialViews)
	}
	t.run.sim.Do(func(_ *simworld.World, now time.Time) {
		for _, n := range section.GetNodes() {
			if empty || crc32.ChecksumIEEE([]byte(n.GetId()))%2 == uint32(t.run.seed%2) {
				t.run.judge.hiddenAt[n.GetMachineId()] = now
			} else {
				req.Nodes.Nodes = append(req.Nodes.Nodes, n)
			}
		}
	})
	return nil
}
