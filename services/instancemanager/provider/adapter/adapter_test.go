package adapter

import (
	"context"
	"errors"
	"fmt"
	"os"
	"testing"
	"time"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/services/instancemanager/provider"
	"github.com/tickscale/tickscale/services/instancemanager/provider/providertest"
)

const unknown, unfilled = "UNKNOWN_OUTCOME", "UNFILLED"

func TestConformance(t *testing.T) {
	for name, f := range map[string]faults{
		"tags alone":           {},
		"no tags":              {dropsTags: true},
		"old tags":             {names: true, reuses: true, createTakes: 3 * time.Second},
		"errors after success": {createErr: errors.New("reset")},
		"slow calls":           {createTakes: 45 * time.Second, listTakes: time.Second},
	} {
		for _, nodeType := range []string{"w", "pair"} {
			t.Run(name+"/"+nodeType, func(t *testing.T) {
				withRig(t, "external", f, func(r *rig) {
					r.stop()
					providertest.Test(r.T, providertest.Subject{
						Open: r.open, File: r.config.File, NodeType: nodeType, Patience: 5 * time.Minute,
						Await: func(context.Context, []string) error { time.Sleep(time.Second); return nil }, // for the updates
					})
				})
			})
		}
	}
}

func TestWhatACreateMeansForItsKeys(t *testing.T) {
	refusal := func(class apiv1.Failure_Class) error { return provider.Errorf(class, "no") }
	for _, tc := range []struct {
		name, kind  string
		faults      faults
		now, atLast string // the answer for the second key
	}{
		{"a stock-out after the first", "gcp", faults{createErr: refusal(apiv1.Failure_STOCK_OUT)}, "STOCK_OUT", "STOCK_OUT"},
		{"a quota", "gcp", faults{createErr: refusal(apiv1.Failure_QUOTA)}, "QUOTA", "QUOTA"},
		{"a throttle, which may not be repeated", "gcp", faults{createErr: refusal(apiv1.Failure_THROTTLED)}, unfilled, unfilled},
		{"an unknown error", "gcp", faults{createErr: errors.New("reset")}, unknown, unfilled},
		{"an error of our own", "gcp", faults{createErr: fmt.Errorf("%w: no key", ErrNotSent)}, "CONFIGURATION", "CONFIGURATION"},
		{"fewer, and named", "aws", faults{names: true}, unfilled, unfilled},
		{"fewer, silently", "aliyun", faults{dropsTags: true}, unknown, unfilled},
		{"no free host", "local", faults{}, "STOCK_OUT", "STOCK_OUT"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			tc.faults.stock = 1
			withRig(t, tc.kind, tc.faults, func(r *rig) {
				call := r.newCall("a", 2)
				r.wantLaunch(call, "m1", tc.now)
				r.restart()
				time.Sleep(provider.MaxListLag)
				r.wantLaunch(call, "m1", tc.atLast)
				r.wantWork(1, "m1")
			})
		})
	}
}

func TestAMachineThatIsListedButFailedToStartAnswersNoKey(t *testing.T) {
	soldOut := provider.Errorf(apiv1.Failure_STOCK_OUT, "AllocationFailed")
	withRig(t, "azure", faults{failsToStart: true, createTakes: 10 * time.Second, createErr: soldOut}, func(r *rig) {
		r.wantLaunch(r.newCall("a", 1), "STOCK_OUT")
		r.wantList("m1 LOST")
		r.wantWork(1)
	})
}

func TestAMachineThatShowsTooLateForItsKeyHasItsLaunchDigest(t *testing.T) {
	r := newRecord("record")
	r.Calls["a"] = &call{NodeType: "w", Digest: "digest", Answers: []answer{{Class: apiv1.Failure_QUOTA}}}
	late := Node{ID: "m1", Tags: Tags{Kind: KindWorker, NodeType: "w", Request: requestPrefix + "a"}}
	r.observe(List{Nodes: []Node{late}}, 1, time.Now(), traits{noUpdates: true})
	if got := r.machines(time.Now(), traits{noUpdates: true}); len(got) != 1 || got[0].GetKey() != "" || got[0].GetLaunchDigest() != "digest" {
		t.Errorf("the list is %v, want one machine with the digest and no key", got)
	}
}

func TestACrashInACreateWhoseMachinesShowLateAndWithoutTags(t *testing.T) {
	withRig(t, "aliyun", faults{dropsTags: true, hides: true, createTakes: time.Hour}, func(r *rig) {
		call := r.newCall("a", 2)
		r.wantLaunch(call, unknown, unknown)
		r.restart()
		r.wantLaunch(call, unknown, unknown)
		r.cloud.set(faults{})
		r.wantLaunch(call, "m1", "m2")
		r.wantWork(1, "m1", "m2")
	})
}

func TestAnUpdateThatWasCutShortIsNotResumed(t *testing.T) {
	withRig(t, "gcp", faults{updateTakes: time.Hour}, func(r *rig) {
		r.wantLaunch(r.newCall("a", 1), "m1")
		r.restart()
		r.wantList("m1 a-0 LOST")
		r.cloud.set(faults{updateErr: errors.New("exit status 1")})
		r.wantLaunch(r.newCall("b", 1), "m2")
		r.wantList("m1 a-0 LOST", "m2 b-0 CONFIGURATION")
		r.wantWork(2, "m1", "m2")
	})
}

func TestANodeThatHasJoinedIsNeverUpdated(t *testing.T) {
	withRig(t, "external", faults{}, func(r *rig) {
		r.wantLaunch(r.newCall("a", 1), "m1")
		r.add("rays", Tags{Status: StatusUpToDate, RuntimeHash: "hash"})
		r.cloud.set(faults{hides: true, soldOut: true})
		r.wantList("m1 a-0")
		time.Sleep(2 * askAfterMissing)
		r.wantList()
		// Both seem new while a key of their type waits.
		call := r.newCall("b", 1)
		r.wantLaunch(call, unknown)
		r.cloud.set(faults{})
		r.wantLaunch(call, unknown)
		r.wantList("m1", "rays")
		r.wantWork(2, "m1")
	})
}

func TestMachinesThatNobodyWillSetUpAreGivenUp(t *testing.T) {
	withRig(t, "aws", faults{}, func(r *rig) {
		r.wantLaunch(r.newCall("a", 1), "m1")
		r.add("surplus", Tags{Status: StatusUninitialized, Request: requestPrefix + "a"})
		r.add("left by Ray", Tags{Status: "setting-up", Request: "uuid"})
		r.add("synced again by Ray", Tags{Status: "syncing-files", RuntimeHash: "hash"})
		r.add("of another copy", Tags{Status: "setting-up", Request: requestPrefix + "z"})
		r.wantList("left by Ray LOST", "m1 a-0", "of another copy", "surplus LOST", "synced again by Ray")
		r.wantWork(1, "m1")
	})
}

func TestAStandByNeitherCreatesNorUpdatesForAnotherCopysCall(t *testing.T) {
	withRig(t, "gcp", faults{stock: 1, updateTakes: time.Hour}, func(r *rig) {
		call := r.newCall("a", 2)
		r.wantLaunch(call, "m1", unknown)
		r.store.data = nil
		r.restart()
		r.wantLaunch(call, "m1", unknown)
		time.Sleep(provider.MaxListLag)
		r.wantLaunch(call, "m1", unfilled)
		r.wantWork(1, "m1")
	})
}

func TestARestartedMachineShowsOnlyUnderItsNewKey(t *testing.T) {
	withRig(t, "gcp", faults{names: true, reuses: true}, func(r *rig) {
		first := r.newCall("a", 1)
		r.wantLaunch(first, "m1")
		r.wantList("m1 a-0")
		if failed, err := r.Terminate(r.Context(), r.config, []string{"m1", "head"}); err != nil || len(failed) > 0 {
			r.Fatal(failed, err)
		}
		r.wantList()
		r.cloud.set(faults{names: true, reuses: true, createTakes: 30 * time.Second})
		second := r.newCall("b", 1)
		r.wantLaunch(second, unknown)
		r.wantList()
		r.wantLaunch(second, "m1")
		r.wantLaunch(first, unfilled)
		r.wantList("m1 b-0")
		r.wantWork(2, "m1", "m1")
	})
}

func TestNothingIsCreatedWithoutAHeadOrARecord(t *testing.T) {
	withRig(t, "gcp", faults{}, func(r *rig) {
		call := r.newCall("a", 1)
		r.headErr = errors.New("refused")
		r.wantLaunch(call, "THROTTLED")
		r.headErr, r.store.err = nil, errors.New("the disk is full")
		r.wantLaunch(call, unknown)
		r.wantWork(0)
		r.store.err = nil
		r.wantLaunch(call, "m1")
	})
}

func TestAFailedTerminationIsReportedAndTheMachineStays(t *testing.T) {
	withRig(t, "local", faults{terminateErr: errors.New("no route to host")}, func(r *rig) {
		r.wantLaunch(r.newCall("a", 1), "m1")
		r.restart()
		if failed, err := r.Terminate(r.Context(), r.config, []string{"m1"}); err != nil || failed["m1"] == nil {
			r.Errorf("got %v and %v", failed, err)
		}
		r.wantList("m1 a-0")
	})
}

func TestListsThatOutlastACallStillCount(t *testing.T) {
	withRig(t, "azure", faults{listTakes: 90 * time.Second}, func(r *rig) {
		r.add("rays", Tags{Status: StatusUpToDate})
		if _, err := r.List(r.Context(), r.config); err == nil {
			r.Error("a list that has not returned was taken for an empty one")
		}
		time.Sleep(90 * time.Second)
		r.wantList("rays")
	})
}

func TestStoredRecords(t *testing.T) {
	stored, err := os.ReadFile("testdata/launches-v1.json")
	if err != nil {
		t.Fatal(err)
	}
	withRig(t, "gcp", faults{}, func(r *rig) {
		for _, id := range []string{"m1", "m2", "m3"} {
			r.add(id, Tags{Status: StatusUninitialized})
		}
		r.store.data = stored
		r.restart()
		r.wantLaunch(provider.NewCall("a", "w", 4, map[string]string{"record": "FIXTURE"}), "m1", "m2", "m3", "STOCK_OUT")
		r.wantList("m1 a-0", "m2 a-1 LOST", "m3 a-2")
		r.wantWork(0, "m3")
	})
	for _, broken := range []string{"", "{", `{"version": 2, "id": "x"}`, `{"version": 1, "id": "x", "setups": {"m": {"call": "a"}}}`} {
		if _, err := decodeRecord([]byte(broken), time.Now()); err == nil {
			t.Errorf("%q was taken for a record", broken)
		}
	}
}
