// Package status summarises a snapshot, for the command line, the metrics and the page alike.
//
// It is pure: it reads no clock and changes no snapshot. Its cost is linear in the snapshot, and it never runs the planner.
package status

import (
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/tickscale/tickscale/internal/policy"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// maxListed bounds each list of a Status that could grow with the cluster or its demand.
const maxListed = 100

// Summarize returns the Status of a snapshot. The two share messages, so neither may be changed.
func Summarize(snapshot *apiv1.Snapshot) *apiv1.Status {
	status := &apiv1.Status{
		Tick:            snapshot.GetTick(),
		Time:            snapshot.GetTime(),
		ClusterName:     snapshot.GetConfig().GetClusterName(),
		Provider:        snapshot.GetConfig().GetProvider(),
		Framework:       snapshot.GetFramework(),
		Stale:           snapshot.GetStale(),
		StaleReason:     snapshot.GetStaleReason(),
		Paused:          snapshot.GetPaused(),
		PauseReason:     snapshot.GetPauseReason(),
		DryRun:          snapshot.GetDryRun(),
		NodeTypes:       Types(snapshot),
		Resources:       Resources(snapshot),
		WaitingCount:    proto.Int64(WaitingCount(snapshot)),
		Controls:        controls(snapshot),
		RecentDecisions: snapshot.GetRecentDecisions(),
	}
	price, idle := PricePerHour(status.NodeTypes)
	status.PricePerHour, status.IdlePricePerHour = &price, &idle
	status.PriceGuessed = slices.ContainsFunc(snapshot.GetNodes(), func(node *apiv1.Node) bool {
		return policy.IsWorker(node) && !Ended(node) && policy.OfferingOf(node).PriceIsGuessed(snapshot.GetConfig())
	})
	addConsolidation(status, snapshot)
	status.Waiting, status.WaitingOmitted = waiting(snapshot)
	status.Warnings, status.WarningsOmitted = listed(Warnings(snapshot))
	if snapshot.GetDryRun() && Planned(snapshot) {
		plan := snapshot.GetLastDecision().GetPlan()
		status.WouldLaunch = plan.GetLaunch()
		status.WouldTerminate, status.WouldTerminateOmitted = listed(plan.GetTerminate())
	}
	return status
}

func listed[T any](all []T) (shown []T, omitted *int64) {
	n := min(len(all), maxListed)
	return all[:n:n], proto.Int64(int64(len(all) - n))
}
