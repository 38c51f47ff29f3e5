package cli

import (
	"context"
	"fmt"
	"time"

	"google.golang.org/grpc"

	"github.com/tickscale/tickscale/internal/inspect/explain"
	"github.com/tickscale/tickscale/internal/render"
	"github.com/tickscale/tickscale/internal/render/display"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

func fetchPast(ctx context.Context, conn grpc.ClientConnInterface, req *apiv1.GetPastRequest) (*apiv1.GetPastResponse, error) {
	ctx, cancel := context.WithTimeout(ctx, historyTimeout)
	defer cancel()
	response, err := apiv1.NewHistoryServiceClient(conn).GetPast(ctx, req)
	if err != nil {
		return nil, fmt.Errorf("look in the history: %w", err)
	}
	return response, nil
}

// explainPast explains the cluster as the history has it at a time or, with none, now. Each named node gets its events.
func explainPast(ctx context.Context, server *clientFlags, at *timeFlag, names []string) (*explain.Report, error) {
	if at.at.After(time.Now().Add(time.Minute)) {
		return nil, badInputf("--at: %s is in the future", render.Time(at.at))
	}
	conn, err := server.dial()
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	past, err := fetchPast(ctx, conn, &apiv1.GetPastRequest{Time: at.stamp(), GoneNodes: names})
	if err != nil {
		return nil, err
	}
	taken := past.GetSnapshot().GetTime().AsTime()
	report, err := explain.Answer(past.GetSnapshot(), names)
	if err != nil {
		return nil, badInputf("%w, of %s", err, render.Time(taken))
	}
	if at.stamp() != nil {
		notice := fmt.Sprintf("PAST: the cluster at %s (tick %d), %s before the time asked for.", render.Time(taken), report.Tick, render.Duration(at.at.Sub(taken)))
		if past.GetInGap() {
			notice += " At that time itself, nothing was recorded."
		}
		report.Notices = append([]string{notice}, report.Notices...)
	}
	// A type stands for any number of nodes, so only as many as there are names get their events.
	for i := range report.Nodes[:min(len(names), len(report.Nodes))] {
		node := &report.Nodes[i]
		req := &apiv1.ListEventsRequest{Name: node.ID, Period: &apiv1.Period{Until: at.stamp()}}
		err := listEvents(ctx, apiv1.NewHistoryServiceClient(conn), req, func(response *apiv1.ListEventsResponse) error {
			for _, event := range response.GetEvents() {
				if event.GetKind() != apiv1.Event_GAP {
					node.Facts = append(node.Facts, render.Time(event.GetTime().AsTime())+": "+display.EventText(event))
				}
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return report, nil
}
