package raybridge

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tickscale/tickscale/internal/api/ray"
	"github.com/tickscale/tickscale/services/raybridge/internal/view"
)

// addStuckWork adds a node with 0.6 in use on each of its two GPUs, and a third 0.6 that waits.
func (w *world) addStuckWork() {
	w.add(raylet("full", ray.NodeState_RUNNING, amounts{"GPU": 2}, amounts{"GPU": 0.8}))
	w.wait(1, amounts{"GPU": 0.6})
	for device := range int64(2) {
		slots := []*ray.ResourceSlot{{Slot: device, Allocation: 0.6}}
		w.workers = append(w.workers, &ray.CoreWorkerStats{UsedResources: map[string]*ray.ResourceAllocations{"GPU": {ResourceSlots: slots}}})
		w.actors = append(w.actors, &ray.ActorTableData{NodeId: []byte("full"), ResourceMapping: []*ray.ResourceMapEntry{{Name: "GPU", ResourceIds: slots}}})
	}
}

func emptyGPUNode() *ray.NodeState {
	return raylet("empty", ray.NodeState_IDLE, amounts{"GPU": 2}, amounts{"GPU": 2})
}

func TestDevices(t *testing.T) {
	for _, tc := range []struct {
		name     string
		setUp    func(*world)
		want     []float64
		warnings []string
	}{
		{"from the raylet", func(w *world) { w.actors = nil }, []float64{0.6, 0.6}, nil},
		{"from the actor table", func(w *world) { w.failing["GetNodeStats"] = errRefused }, []float64{0.6, 0.6}, []string{warnRayletSilent}},
		{"with a task that no source shows", func(w *world) { w.failing["GetNodeStats"], w.actors = errRefused, w.actors[:1] }, []float64{1, 0.2}, []string{warnDevices, warnRayletSilent}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				w.addStuckWork()
				tc.setUp(w)
				w.start(Options{})
				w.after(time.Minute, func() {
					w.wantWarnings(tc.warnings...)
					if devices := w.nodes()[idOf("full")].GetDevices(); len(devices) != 1 || !slices.Equal(devices[0].GetUsed(), tc.want) {
						t.Errorf("the devices are %v", devices)
					}
					for _, report := range w.reports {
						for _, request := range report.GetDemand().GetDemand() {
							if stuck := strings.Contains(request.GetStuck().GetRemedy(), "--ray-unstick-gpus"); stuck == slices.Contains(tc.warnings, warnDevices) {
								t.Fatalf("reported %v", request)
							}
						}
					}
					if len(w.demand()) != 1 || len(w.calls["CreatePlacementGroup"]) > 0 {
						t.Errorf("the demand is %v, and the groups %v", w.demand(), w.calls["CreatePlacementGroup"])
					}
				})
			})
		})
	}
}

func TestCallsToRayletsAreBounded(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.addStuckWork()
		for i := range 300 {
			w.add(raylet(fmt.Sprint("node-", i), ray.NodeState_RUNNING, amounts{"GPU": 2}, amounts{"GPU": 0.8}))
		}
		w.start(Options{})
		w.after(3*time.Second-time.Millisecond, func() {
			if calls := len(w.calls["GetNodeStats"]); calls == 0 || calls > 3*32 {
				t.Errorf("%d calls in 3 seconds", calls)
			}
		})
	})
}

func TestUnstick(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.addStuckWork()
		w.start(Options{UnstickGPUs: true})
		w.after(10*time.Second, func() {
			if len(w.demand()) != 1 || w.demand()[0].GetStuck() != nil || len(w.groups) > 0 {
				t.Errorf("before a node joins, the demand is %v and the groups %v", w.demand(), w.groups)
			}
			w.add(emptyGPUNode())
		})
		w.after(3*time.Second, func() {
			for _, group := range w.groups {
				if b := group.GetBundles(); len(b) != 1 || b[0].GetUnitResources()["GPU"] != 0.4 || b[0].GetLabelSelector()["ray.io/node-id"] != idOf("full") {
					t.Errorf("the filler is %v", group)
				}
			}
			w.wait(0, nil)
		})
		w.after(2*time.Second, func() {
			if len(w.calls["CreatePlacementGroup"]) != 1 || len(w.groups) > 0 || w.kv[fillerKey] != "" {
				t.Errorf("created %v; left are %v and %q", w.calls["CreatePlacementGroup"], w.groups, w.kv[fillerKey])
			}
		})
	})
}

func TestTwoCopiesGiveUpTogether(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.addStuckWork()
		w.add(emptyGPUNode())
		w.start(Options{UnstickGPUs: true})
		w.start(Options{UnstickGPUs: true})
		w.after(time.Minute, func() { w.state.NodeStates = w.state.NodeStates[:2]; w.failing[""] = errRefused })
		w.after(time.Second, func() { clear(w.failing); w.reports = nil })
		w.after(time.Minute, func() {
			w.wantWarnings(warnUnstickFailed)
			for _, report := range w.reports {
				if demand := report.GetDemand().GetDemand(); len(demand) > 0 && demand[0].GetStuck() == nil {
					t.Fatalf("%v would buy another node", demand)
				}
			}
			if created := len(w.calls["CreatePlacementGroup"]); created != view.MaxAttempts || len(w.groups) > 0 {
				t.Errorf("created %d groups and left %d", created, len(w.groups))
			}
		})
	})
}

func TestFillersOfACrashAreRemovedEvenWithoutTheFlag(t *testing.T) {
	const users = "3ef67d2a46131d986d746fa5722201000000"
	recorded, stray := view.FillerID([8]byte{1}, []byte{1, 0, 0, 0}), view.FillerID([8]byte{2}, []byte{1, 0, 0, 0})
	inWorld(t, func(t *testing.T, w *world) {
		record, _ := json.Marshal(fillerRecord{Groups: []string{recorded, users}, Expires: time.Now().Add(recordLife)})
		w.kv[fillerKey] = string(record)
		w.state.NodeStates[0].DynamicLabels = map[string]string{}
		for _, id := range []string{recorded, stray, users} {
			w.groups[id], w.state.NodeStates[0].DynamicLabels["_PG_"+id] = &ray.PlacementGroupSpec{}, ""
		}
		w.start(Options{})
		w.after(recordLife-time.Second, func() {
			if w.groups[recorded] == nil || w.groups[stray] != nil {
				t.Errorf("while another copy may still push, the groups are %v", w.groups)
			}
		})
		w.after(checkPeriod+2*time.Second, func() {
			if len(w.groups) != 1 || w.groups[users] == nil || w.kv[fillerKey] != "" {
				t.Errorf("left are %v and %q", w.groups, w.kv[fillerKey])
			}
		})
	})
}
