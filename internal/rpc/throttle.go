package rpc

import (
	"context"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/stats"
	"google.golang.org/grpc/status"

	"github.com/tickscale/tickscale/internal/rpc/auth"
	"github.com/tickscale/tickscale/internal/wait"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

const (
	// Over the long run, a throttle is busy for at most one part in this many.
	throttleShare = 4
	// throttleBurst is how much work a throttle that has been quiet may do at full speed.
	throttleBurst = 2 * time.Second
	// maxThrottleWait keeps one slow call from making a reporter's view stale.
	maxThrottleWait = 3 * time.Second
)

// A throttle rate-limits one connection's calls to one costly method, and lets one run at a time. The calls
// that wait have not been read, so a flood costs the server little and delays only its sender.
type throttle struct {
	turn chan struct{}
	// paidUntil moves ahead by throttleShare times the length of each call. A call waits while it is further ahead of
	// now than a whole burst would put it. Only the holder of the turn may use it.
	paidUntil time.Time
}

type throttlesKey struct{}

// throttleHandler gives each connection its throttles.
type throttleHandler struct{}

func (throttleHandler) TagConn(ctx context.Context, _ *stats.ConnTagInfo) context.Context {
	return context.WithValue(ctx, throttlesKey{}, map[string]*throttle{
		apiv1.StateService_Report_FullMethodName:   {turn: make(chan struct{}, 1)},
		apiv1.SchedulerService_Plan_FullMethodName: {turn: make(chan struct{}, 1)},
	})
}

func (throttleHandler) TagRPC(ctx context.Context, _ *stats.RPCTagInfo) context.Context { return ctx }
func (throttleHandler) HandleRPC(context.Context, stats.RPCStats)                       {}
func (throttleHandler) HandleConn(context.Context, stats.ConnStats)                     {}

func throttleCall(ctx context.Context, request any, info *grpc.UnaryServerInfo, next grpc.UnaryHandler) (any, error) {
	throttles, _ := ctx.Value(throttlesKey{}).(map[string]*throttle)
	t := throttles[info.FullMethod]
	if t == nil || auth.IsLocal(ctx) {
		return next(ctx, request)
	}
	select {
	case t.turn <- struct{}{}:
		defer func() { <-t.turn }()
	case <-ctx.Done():
		return nil, status.FromContextError(ctx.Err()).Err()
	}
	if pause := time.Until(t.paidUntil.Add(-throttleShare * throttleBurst)); pause > 0 {
		if !wait.For(ctx, pause) {
			return nil, status.FromContextError(ctx.Err()).Err()
		}
	}
	defer t.charge(time.Now())
	return next(ctx, request)
}

func (t *throttle) charge(began time.Time) {
	owed := max(0, t.paidUntil.Sub(began)) + throttleShare*time.Since(began)
	t.paidUntil = began.Add(min(owed, time.Since(began)+throttleShare*throttleBurst+maxThrottleWait))
}
