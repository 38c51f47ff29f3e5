package scheduler

import (
	"context"
	"fmt"
	"runtime/debug"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	otelcodes "go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	internalv1 "github.com/tickscale/tickscale/internal/api/v1"
	"github.com/tickscale/tickscale/internal/telemetry"
	"github.com/tickscale/tickscale/internal/wait"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/plan"
)

// heartbeat is how often a plan that still holds is committed again, to show that a scheduler runs. One that is slow
// to commit waits longer, within the 30 s after which the ledger warns.
const (
	heartbeat        = 5 * time.Second
	slowestHeartbeat = 20 * time.Second
)

// patience is how long a plan may search before it is finished greedily. The ledger refuses a plan whose snapshot is
// 30 s old, so on a starved processor a search without an end would stop all scaling.
const patience = 5 * time.Second

// loop is the state of Run.
type loop struct {
	*Service
	patience   time.Duration
	ledgerID   string
	nextTick   uint64
	last       *cachedPlan // nil if the last commit failed
	memory     plan.Memory
	pace       pacer
	commitTook time.Duration
	failing    bool
	slow       bool // the last plan ran out of patience
}

func (l *loop) run(ctx context.Context) {
	for ctx.Err() == nil {
		snapshot, newer := l.follower.Latest()
		l.consider(ctx, snapshot)
		if pause := l.pace.pause(time.Now()); pause > 0 {
			wait.For(ctx, pause)
		}
		select {
		case <-ctx.Done():
		case <-newer:
		}
	}
}

func (l *loop) consider(ctx context.Context, snapshot *apiv1.Snapshot) {
	if snapshot.GetLedgerId() != l.ledgerID {
		l.ledgerID, l.nextTick, l.last = snapshot.GetLedgerId(), 0, nil
	}
	if snapshot.GetConfig() == nil || snapshot.GetStale() || snapshot.GetPaused() {
		l.last = nil
		return
	}
	if snapshot.GetTick() < l.nextTick {
		return
	}
	start := time.Now()
	if !l.last.holdsFor(snapshot) {
		decided, err := decide(ctx, snapshot, l.patience, &l.memory)
		l.pace.spend(start, time.Since(start))
		if err != nil {
			l.log.ErrorContext(ctx, "planning failed; please report this with the output of `tickscale snapshot`", "tick", snapshot.GetTick(), "error", err)
			return
		}
		if took := time.Since(start); took > l.patience && !l.slow {
			l.log.WarnContext(ctx, "planning is slow, so plans may cost a few percent more; give the scheduler more CPU",
				"tick", snapshot.GetTick(), "took", took.Round(time.Millisecond))
		}
		l.slow = time.Since(start) > l.patience
		l.last = newCachedPlan(snapshot, decided)
	} else if hasActions(l.last.plan) || snapshot.GetTraceparent() == "" && start.Sub(l.last.committed) < l.heartbeat() {
		return
	}
	l.last.committed = start
	sent := time.Now()
	if err := l.commit(ctx, snapshot, l.last.plan, start); err != nil {
		l.last = nil
	} else {
		l.commitTook = time.Since(sent)
	}
}

// heartbeat allows for the ledger, which passes each committed plan on to every watcher at about the same cost.
func (l *loop) heartbeat() time.Duration {
	return min(max(heartbeat, 4*paceDivisor*l.commitTook), slowestHeartbeat)
}

// decide hurries the planner once its patience runs out or ctx ends. It turns a bug in the planner into an error,
// since the same process may hold the ledger.
func decide(ctx context.Context, snapshot *apiv1.Snapshot, patience time.Duration, memory *plan.Memory) (decided *apiv1.Plan, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v\n%s", cause, debug.Stack())
		}
	}()
	start := time.Now()
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	decided = plan.Decide(snapshot, plan.Options{Hurry: ctx.Done(), Awaited: true, Memory: memory})
	decided.PlanningSeconds = time.Since(start).Seconds()
	return decided, nil
}

func hasActions(p *apiv1.Plan) bool { return len(p.GetLaunch())+len(p.GetTerminate()) > 0 }

func (l *loop) commit(ctx context.Context, snapshot *apiv1.Snapshot, decided *apiv1.Plan, start time.Time) error {
	tick := snapshot.GetTick()
	var launches int64
	for _, launch := range decided.GetLaunch() {
		launches += launch.GetCount()
	}
	// A dry run, or a termination that the ledger defers, gives the same actions again and again.
	news := hasActions(decided) && !sameActions(decided, snapshot.GetLastDecision())
	span := trace.SpanFromContext(context.Background())
	if news || snapshot.GetTraceparent() != "" {
		ctx, span = otel.Tracer("tickscale/scheduler").Start(telemetry.WithParent(ctx, snapshot.GetTraceparent()), "plan",
			trace.WithTimestamp(start), trace.WithAttributes(
				attribute.Int64("tick", int64(tick)), attribute.Int64("launches", launches),
				attribute.Int("terminations", len(decided.GetTerminate())), attribute.Int("unmet", len(decided.GetUnmet()))))
	}
	defer span.End()

	call, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	response, err := l.ledger.Commit(call, &internalv1.CommitRequest{Tick: tick, Plan: decided})
	if err != nil {
		span.SetStatus(otelcodes.Error, status.Convert(err).Message())
		l.logFailure(ctx, tick, err)
		return err
	}
	l.nextTick, l.failing = response.GetNextTick(), false
	if news {
		l.log.InfoContext(ctx, "committed a plan", "tick", tick, "launches", launches, "terminations", len(decided.GetTerminate()),
			"unmet", len(decided.GetUnmet()), "took", time.Since(start).Round(time.Microsecond), "dry_run", snapshot.GetDryRun())
	}
	return nil
}

// sameActions says whether a plan only repeats a decision that changed nothing.
func sameActions(p *apiv1.Plan, last *apiv1.Decision) bool {
	return last.GetLaunched()+last.GetTerminated() == 0 &&
		len(p.GetTerminate()) == len(last.GetPlan().GetTerminate()) &&
		(len(p.GetLaunch()) > 0) == (len(last.GetPlan().GetLaunch()) > 0) &&
		p.GetLaunchPricePerHour() == last.GetPlan().GetLaunchPricePerHour()
}

func (l *loop) logFailure(ctx context.Context, tick uint64, err error) {
	switch {
	case ctx.Err() != nil:
	case status.Code(err) == codes.Aborted || l.failing:
		l.log.DebugContext(ctx, "the plan was not committed", "tick", tick, "error", err)
	default:
		l.failing = true
		l.log.WarnContext(ctx, "cannot commit; trying again with each tick", "tick", tick, "error", err)
	}
}
