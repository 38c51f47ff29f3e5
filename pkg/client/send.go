package client

import (
	"context"
	"maps"
	"slices"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	otelcodes "go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

const reportTimeout = 10 * time.Second

// report is one request on its way to the server.
type report struct {
	request   *apiv1.ReportRequest
	newDemand bool // the server has not yet acknowledged this demand, so the report starts a trace
	outcome   *outcome
}

// sendReports has one report in flight at a time, so changes that come faster are merged.
func (r *Reporter) sendReports(ctx context.Context) {
	heartbeat := time.NewTicker(r.opts.Heartbeat)
	defer heartbeat.Stop()
	var pause backoff
	var last error
	for {
		select {
		case <-ctx.Done():
			return
		case <-r.wake:
		case <-heartbeat.C:
			if !r.markHeartbeat() {
				continue
			}
		}
		err := r.send(ctx)
		if ctx.Err() != nil {
			return
		}
		r.notifyError(ctx, err, last)
		last = err
		if err == nil {
			pause = 0
			continue
		}
		if !refused(err) { // a refused report waits for a change or the heartbeat
			r.signal()
			pause.wait(ctx)
		}
	}
}

// markHeartbeat marks both sections for sending, and tells whether there is anything to say.
func (r *Reporter) markHeartbeat() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.nodes.due, r.demand.due = true, true
	now := time.Now()
	return r.nodes.live(now, r.opts.MaxAge) || r.demand.live(now, r.opts.MaxAge) || len(r.warnings) > 0
}

// notifyError passes a failure on to the caller, and logs it unless it repeats the last.
func (r *Reporter) notifyError(ctx context.Context, err, last error) {
	if err == nil {
		return
	}
	if r.opts.OnError != nil {
		r.opts.OnError(err)
	}
	switch {
	case refused(err) && (last == nil || last.Error() != err.Error()):
		r.client.log.ErrorContext(ctx, "the state-manager refuses the report", "source", r.source, "error", err)
	case last == nil:
		r.client.log.WarnContext(ctx, "cannot report; trying again", "source", r.source, "error", err)
	}
}

func (r *Reporter) send(ctx context.Context) error {
	for {
		next := r.build()
		response, err := r.call(ctx, next)
		if err != nil {
			r.requeue(next)
		} else {
			r.acknowledge(next, response)
		}
		next.outcome.tick, next.outcome.err = response.GetTick(), err
		close(next.outcome.done)
		wasDelta := next.request.GetNodes() != nil && next.request.GetNodes().BaseVersion != nil || next.request.GetSameDemand() != nil
		if !wasDelta || status.Code(err) != codes.FailedPrecondition {
			return err
		}
	}
}

func (r *Reporter) build() report {
	r.mu.Lock()
	defer r.mu.Unlock()
	out := report{
		request: &apiv1.ReportRequest{Source: r.source, Framework: r.framework, Warnings: r.warnings},
		outcome: r.next,
	}
	r.next = &outcome{done: make(chan struct{})}
	now := time.Now()
	if r.nodes.due && r.nodes.live(now, r.opts.MaxAge) {
		out.request.Nodes = r.nodes.take()
	}
	if r.demand.due && r.demand.live(now, r.opts.MaxAge) {
		out.newDemand = r.demand.addTo(out.request)
	}
	for _, id := range slices.Sorted(maps.Keys(r.answers)) {
		out.request.DrainAnswers = append(out.request.DrainAnswers, r.answers[id])
	}
	clear(r.answers)
	return out
}

func (r *Reporter) acknowledge(sent report, response *apiv1.ReportResponse) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !response.GetKeepsDemand() {
		r.demand.kept = 0
	} else if demand := sent.request.GetDemand(); demand != nil {
		r.demand.kept = demand.GetVersion()
	}
}

// requeue makes the next report whole, since the server may have any of this one, or have restarted.
func (r *Reporter) requeue(failed report) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.nodes.synced, r.demand.kept, r.nodes.due, r.demand.due = false, 0, true, true
	r.demand.unacknowledged = r.demand.unacknowledged || failed.newDemand
	for _, answer := range failed.request.GetDrainAnswers() {
		if r.answers[answer.GetNodeId()] == nil {
			r.answers[answer.GetNodeId()] = answer
		}
	}
}

func (r *Reporter) call(ctx context.Context, next report) (_ *apiv1.ReportResponse, err error) {
	ctx, cancel := context.WithTimeout(ctx, reportTimeout)
	defer cancel()
	if next.newDemand {
		var span trace.Span
		ctx, span = otel.Tracer("github.com/tickscale/tickscale/pkg/client").Start(ctx, "report",
			trace.WithNewRoot(), trace.WithAttributes(attribute.String("tickscale.source", r.source)))
		defer func() {
			if err != nil {
				span.SetStatus(otelcodes.Error, status.Code(err).String())
			}
			span.End()
		}()
	}
	return r.client.state.Report(ctx, next.request, largeMessages...)
}
