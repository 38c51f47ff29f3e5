package statemanager

import (
	"cmp"
	"context"
	"log/slog"
	"strings"

	"github.com/tickscale/tickscale/internal/core"
	"github.com/tickscale/tickscale/internal/policy"
	"github.com/tickscale/tickscale/internal/telemetry"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// namedInLog bounds the ids in one line of the log.
const namedInLog = 5

// logChanges tells what one tick changed: a line for each kind of change, not for each instance.
func logChanges(ctx context.Context, log *slog.Logger, before, after *apiv1.Snapshot, events []core.Event) {
	if !log.Enabled(ctx, slog.LevelWarn) {
		return
	}
	tick := slog.Uint64("tick", after.GetTick())
	switch {
	case after.GetStale() && before != nil && !before.GetStale():
		log.WarnContext(ctx, "the view is stale; nothing is launched or ended", tick, "reason", after.GetStaleReason())
	case !after.GetStale() && before.GetStale():
		log.InfoContext(ctx, "the view is complete", tick)
	}
	if after.GetPaused() != before.GetPaused() {
		log.InfoContext(ctx, "pause changed", tick, "paused", after.GetPaused(), "reason", after.GetPauseReason())
	}
	logEvents(ctx, log, tick, events)
}

func logEvents(ctx context.Context, log *slog.Logger, tick slog.Attr, events []core.Event) {
	type kind struct {
		nodeType, traceparent string
		state                 policy.State
		cause                 apiv1.Termination_Cause
	}
	var order []kind
	alike := map[kind][]*apiv1.Node{}
	for _, event := range events {
		node := event.Node
		k := kind{node.GetNodeType(), node.GetInstance().GetTraceparent(), node.GetState(), node.GetInstance().GetEndCause()}
		if alike[k] == nil {
			order = append(order, k)
		}
		alike[k] = append(alike[k], node)
	}
	for _, k := range order {
		nodes := alike[k]
		var ids []string
		for _, node := range nodes[:min(len(nodes), namedInLog)] {
			ids = append(ids, node.GetId())
		}
		attrs := []slog.Attr{tick, slog.String("type", k.nodeType), slog.Int("count", len(nodes)), slog.String("ids", strings.Join(ids, ","))}
		level, info := slog.LevelInfo, nodes[0].GetInstance()
		if k.cause == apiv1.Termination_FAILED {
			level = slog.LevelWarn
		}
		if k.state == policy.Queued || k.cause != apiv1.Termination_UNSPECIFIED {
			attrs = append(attrs, slog.String("reason", cmp.Or(info.GetEndReason(), info.GetReason())))
		}
		log.LogAttrs(telemetry.WithParent(ctx, k.traceparent), level, "instances "+k.state.String(), attrs...)
	}
}
