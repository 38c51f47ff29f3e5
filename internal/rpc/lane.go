package rpc

import (
	"context"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/stats"
	"google.golang.org/grpc/status"

	"github.com/tickscale/tickscale/internal/rpc/auth"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

const (
	// Over the long run, a lane is busy for at most one part in this many.
	laneShare = 4
	// laneBurst is how much work a lane that has been quiet may do at full speed.
	laneBurst = 2 * time.Second
	// maxLaneWait keeps one slow call from making a reporter's view stale.
	maxLaneWait = 3 * time.Second
)

// A lane lets one connection's calls to one costly method through singly, and paces them. The calls
// that wait have not been read, so a flood costs the server little and delays only its sender.
type lane struct {
	turn chan struct{}
	// paidUntil is when the work done so far will have been paid for. The holder of the turn owns it.
	paidUntil time.Time
}

type lanesKey struct{}

// laneKeeper gives each connection its lanes.
type laneKeeper struct{}

func (laneKeeper) TagConn(ctx context.Context, _ *stats.ConnTagInfo) context.Context {
	return context.WithValue(ctx, lanesKey{}, map[string]*lane{
		apiv1.StateService_Report_FullMethodName:   {turn: make(chan struct{}, 1)},
		apiv1.SchedulerService_Plan_FullMethodName: {turn: make(chan struct{}, 1)},
	})
}

func (laneKeeper) TagRPC(ctx context.Context, _ *stats.RPCTagInfo) context.Context { return ctx }
func (laneKeeper) HandleRPC(context.Context, stats.RPCStats)                       {}
func (laneKeeper) HandleConn(context.Context, stats.ConnStats)                     {}

func takeTurn(ctx context.Context, request any, info *grpc.UnaryServerInfo, next grpc.UnaryHandler) (any, error) {
	lanes, _ := ctx.Value(lanesKey{}).(map[string]*lane)
	l := lanes[info.FullMethod]
	if l == nil || auth.IsLocal(ctx) {
		return next(ctx, request)
	}
	select {
	case l.turn <- struct{}{}:
		defer func() { <-l.turn }()
	case <-ctx.Done():
		return nil, status.FromContextError(ctx.Err()).Err()
	}
	if wait := time.Until(l.paidUntil.Add(-laneShare * laneBurst)); wait > 0 {
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return nil, status.FromContextError(ctx.Err()).Err()
		}
	}
	defer l.charge(time.Now())
	return next(ctx, request)
}

func (l *lane) charge(began time.Time) {
	owed := max(0, l.paidUntil.Sub(began)) + laneShare*time.Since(began)
	l.paidUntil = began.Add(min(owed, time.Since(began)+laneShare*laneBurst+maxLaneWait))
}
