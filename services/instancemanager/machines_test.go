package instancemanager

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/services/instancemanager/provider"
)

func startNodes(r *rig, count int64) *Service {
	s, _ := r.start()
	r.buy("small", count)
	time.Sleep(time.Second)
	r.reportAll(apiv1.ReportedNode_ALIVE)
	return s
}

func TestTerminationsAreBatchedAndConfirmedPromptly(t *testing.T) {
	run(t, func(r *rig) {
		startNodes(r, 30)
		r.reportAll(apiv1.ReportedNode_DEAD)
		r.after(500*time.Millisecond, "30 TERMINATED")
		r.wantMachines(0)
		if calls := with(r.cloud, func() int { return len(r.cloud.terminates) }); calls != 1 {
			r.Errorf("%d calls, want 1", calls)
		}
	})
}

func TestOneMachineThatWillNotEnd(t *testing.T) {
	protected := errors.New("it is protected")
	for name, refuse := range map[string]func(bad string) (map[string]error, error){
		"fails alone":           func(bad string) (map[string]error, error) { return map[string]error{bad: protected}, nil },
		"fails its whole batch": func(string) (map[string]error, error) { return nil, protected },
	} {
		t.Run(name, func(t *testing.T) {
			run(t, func(r *rig) {
				bad := ""
				r.cloud.onTerminate = func(ids []string) (map[string]error, error) {
					if slices.Contains(ids, bad) {
						return refuse(bad)
					}
					return nil, nil
				}
				startNodes(r, 20)
				id := r.cloud.ids()[7]
				with(r.cloud, func() any { bad = id; return nil })
				r.reportAll(apiv1.ReportedNode_DEAD)
				r.after(15*time.Second, "19 TERMINATED, 1 TERMINATING")
				r.wantWarning(warnTerminateFailed, id+": it is protected")
				with(r.cloud, func() any { bad = ""; return nil })
				time.Sleep(time.Minute)
				r.wantMachines(0)
			})
		})
	}
}

func TestListsAreRareAtRest(t *testing.T) {
	run(t, func(r *rig) {
		startNodes(r, 3)
		before := with(r.cloud, func() int { return r.cloud.lists })
		time.Sleep(time.Minute)
		if lists := with(r.cloud, func() int { return r.cloud.lists }) - before; lists != 12 {
			r.Errorf("%d lists in a minute, want 12", lists)
		}
	})
}

func TestBadMachineIsSetAside(t *testing.T) {
	run(t, func(r *rig) {
		r.cloud.onList = func(provider.Listing) (provider.Listing, error) {
			return provider.Listing{
				Machines: []*apiv1.Machine{
					nil, {NodeType: "small"}, {Id: strings.Repeat("x", 600)}, {Id: "a", NodeType: "small"}, {Id: "a", NodeType: "small"},
					{Id: "b", NodeType: "small", Address: strings.Repeat("é", 600)},
				},
				Warnings: []*apiv1.Warning{{Code: "the_providers_own", Message: strings.Repeat("long", 9000)}},
			}, nil
		}
		r.start()
		r.after(0, "2 ALLOCATED")
		r.wantWarning(warnBadAnswer, "and 3 more")
		r.wantWarning("the_providers_own", "...")
	})
}

func TestListMachines(t *testing.T) {
	run(t, func(r *rig) {
		if _, err := New(Options{State: r.conn}).ListMachines(r.Context(), nil); status.Code(err) != codes.Unavailable {
			r.Errorf("before the first list: %v", err)
		}
		s := startNodes(r, 2)
		ids := r.cloud.ids()
		with(r.cloud, func() any { delete(r.cloud.machines, ids[0]); return nil })
		time.Sleep(6 * time.Second)
		with(r.cloud, func() any {
			r.cloud.onList = func(provider.Listing) (provider.Listing, error) {
				return provider.Listing{}, errors.New("page 2 failed")
			}
			return nil
		})
		r.after(6*time.Second, "2 RUNNING")
		r.wantWarning("list_failed", "page 2 failed")

		resp, err := s.ListMachines(r.Context(), nil)
		r.must(err)
		views := resp.GetMachines()
		if len(views) != 2 || views[0].GetMachine() != nil || views[0].GetInstanceId() == "" || views[1].GetMachine().GetId() != ids[1] ||
			views[1].GetState() != apiv1.Node_RUNNING || !strings.Contains(resp.GetListError(), "page 2") || resp.GetListedAt() == nil {
			r.Errorf("ListMachines = %v", resp)
		}
	})
}

func TestDryRunNeedsNoProvider(t *testing.T) {
	for _, dryRun := range []bool{true, false} {
		runWith(t, dryRun, func(r *rig) {
			r.start(func(o *Options) { o.Provider = nil })
			if snap := r.snapshot(); snap.GetStale() == dryRun {
				r.Errorf("dry run %v: stale is %v: %s", dryRun, snap.GetStale(), snap.GetStaleReason())
			}
		})
	}
}
