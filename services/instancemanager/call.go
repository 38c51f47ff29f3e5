package instancemanager

import (
	"context"
	"errors"
	"slices"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"

	internalv1 "github.com/tickscale/tickscale/internal/api/v1"
	"github.com/tickscale/tickscale/internal/telemetry"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/services/instancemanager/provider"
)

// maxZones ends the round of a provider that always offers one more zone.
const maxZones = 32

// callAndRecord makes a claimed call and records its answer, and goes on from zone to zone after definite refusals.
func (l *launcher) callAndRecord(ctx context.Context, a *attempt) {
	defer l.freed.raise()
	for zones := 1; a != nil; zones++ {
		callCtx, span := startSpan(ctx, a)
		ans := l.ask(callCtx, a)
		l.report(callCtx, span, a, ans)
		if zones == maxZones {
			ans.retryParameters = nil
		}
		next, recorded := l.record(callCtx, a, ans)
		span.End()

		done := a.inFlight()
		done.busy, done.accepted = false, recorded && len(ans.open) == 0
		pause := backoff(int(a.number))
		if done.accepted {
			pause = providerTimeout
		}
		done.notBefore = l.latest().GetTime().AsTime().Add(pause)
		if next != nil {
			l.remember(next.call.ID, next.inFlight())
		}
		l.remember(a.call.ID, done)
		l.listSoon.raise()
		a = next
	}
}

func (l *launcher) ask(ctx context.Context, a *attempt) answer {
	ctx, cancel := context.WithTimeout(ctx, providerTimeout)
	defer cancel()
	cluster := provider.Cluster{File: a.file}
	if !l.capabilities.Keyed {
		snap := l.await(ctx, a.claimed.shownBy)
		if !mayAct(snap) {
			return sortOutcome(a.call, provider.Outcome{}, errors.New("the view is stale or paused"))
		}
		var err error
		if cluster, err = l.clusterToScale(ctx, snap); err != nil {
			return sortOutcome(a.call, provider.Outcome{}, err)
		}
	}
	outcome, err := l.opts.Provider.Launch(ctx, cluster, a.call)
	return sortOutcome(a.call, outcome, err)
}

// record stores an answer. It returns the call that takes the refused keys to another zone, if it has claimed one.
func (l *launcher) record(ctx context.Context, a *attempt, ans answer) (next *attempt, recorded bool) {
	if len(ans.open) > 0 && a.number < patientAttempts {
		ans.refused = nil
	}
	retries := ans.takeRetries(a.call, a.call.AllOrNothing || a.file.Config.GetNodeTypes()[a.call.NodeType].GetGroupSize() > 1)
	var steps []*internalv1.Step
	next, replace := l.elsewhere(a, retries, ans.retryParameters)
	if next != nil {
		steps = append(steps, replace)
	}
	// The refusals count only if the replacement is refused: otherwise their instances have left this call.
	results := slices.Concat(ans.started, ans.refused, retries, ans.open)
	if len(results) == 0 {
		return nil, true
	}
	steps = append(steps, answerStep(a.call.ID, a.number, results))
	refusals, at, err := l.ledger.transition(ctx, a.snap, steps...)
	if err != nil {
		if ctx.Err() == nil {
			l.log.WarnContext(ctx, "cannot record a launch's answer; the call will be repeated", "launch", a.call.ID, "error", err)
		}
		return nil, false
	}
	if next == nil || refusals[0] != "" {
		return nil, true
	}
	next.snap, next.claimed = a.snap, at
	return next, true
}

// elsewhere is the call that replaces this one for the given keys, or nil if none of them still waits.
func (l *launcher) elsewhere(a *attempt, refused []*apiv1.LaunchResult, parameters map[string]string) (*attempt, *internalv1.Step) {
	b := batch{nodeType: a.call.NodeType, file: a.file}
	for _, r := range refused {
		if n := a.nodes[r.GetKey()]; n != nil {
			b.nodes = append(b.nodes, n)
		}
	}
	if len(b.nodes) == 0 {
		return nil, nil
	}
	next, step := l.firstAttempt(b, parameters)
	step.GetSend().ReplacesLaunchId, step.GetSend().ReplacesAttempt = a.call.ID, a.number
	return next, step
}

func answerStep(callID string, attempt int32, results []*apiv1.LaunchResult) *internalv1.Step {
	return &internalv1.Step{Kind: &internalv1.Step_Answer{Answer: &internalv1.Answer{LaunchId: callID, Attempt: attempt, Results: results}}}
}

// report tells logs, trace and `status` how a call went.
func (l *launcher) report(ctx context.Context, span trace.Span, a *attempt, ans answer) {
	nodeType := a.call.NodeType
	attrs := []any{"type", nodeType, "launch", a.call.ID, "attempt", a.number, "asked", len(a.call.Keys), "started", len(ans.started), "tick", a.claimed.tick}
	if a.call.Offering != "" {
		attrs = append(attrs, "offering", a.call.Offering)
	}
	span.SetAttributes(attribute.Int("tickscale.started", len(ans.started)))
	if failed := slices.Concat(ans.refused, ans.open); len(failed) > 0 {
		failure := failed[0].GetFailure()
		attrs = append(attrs, "failure", failure.GetClass().String(), "message", failure.GetMessage())
		span.SetStatus(codes.Error, failure.GetClass().String())
	}
	l.log.InfoContext(ctx, "called the provider", attrs...)
	if len(ans.faults) > 0 {
		l.warn(ctx, warnBadAnswer, nodeType, "part of the provider's answer to a launch was set aside: "+firstOf(ans.faults))
	}
	if len(ans.open) == 0 {
		l.warnings.clear(warnLaunchUnanswered, nodeType)
	} else {
		l.warn(ctx, warnLaunchUnanswered, nodeType, "a launch has no definite answer and is being repeated: "+ans.open[0].GetFailure().GetMessage())
	}
}

// startSpan continues the trace of the decision that bought the call's first traced instance, and links those of the others.
func startSpan(ctx context.Context, a *attempt) (context.Context, trace.Span) {
	var parents []string
	for _, key := range a.call.Keys {
		if p := a.nodes[key].GetInstance().GetTraceparent(); p != "" && !slices.Contains(parents, p) {
			parents = append(parents, p)
		}
	}
	if len(parents) == 0 {
		return ctx, noop.Span{}
	}
	var links []trace.Link
	for _, p := range parents[1:] {
		links = append(links, trace.LinkFromContext(telemetry.WithParent(ctx, p)))
	}
	return otel.Tracer("tickscale/instancemanager").Start(telemetry.WithParent(ctx, parents[0]), "launch", trace.WithLinks(links...),
		trace.WithAttributes(
			attribute.String("tickscale.node_type", a.call.NodeType), attribute.String("tickscale.launch_id", a.call.ID),
			attribute.Int("tickscale.keys", len(a.call.Keys)), attribute.Int("tickscale.attempt", int(a.number)),
		))
}
