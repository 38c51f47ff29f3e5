package instancemanager

import (
	"context"
	"errors"
	"reflect"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/services/instancemanager/provider"
)

var errLost = errors.New("the reply was lost")

// batched is a cloud that takes ten keys a call.
type batched struct{ *cloud }

func (batched) MaxBatch() int { return 10 }

func TestLaunchFollowsTheTickAtOnce(t *testing.T) {
	run(t, func(r *rig) {
		r.start(func(o *Options) { o.Provider = batched{r.cloud} })
		r.buy("small", 25)
		r.after(500*time.Millisecond, "25 ALLOCATED")
		if calls := r.cloud.launches(); len(calls) != 3 {
			r.Errorf("%d calls, want 3", len(calls))
		}
		r.wantMachines(25)
	})
}

func wantIdentical(r *rig, count int) {
	r.Helper()
	calls := r.cloud.launches()
	if len(calls) != count {
		r.Fatalf("%d calls, want %d", len(calls), count)
	}
	for _, call := range calls {
		if !reflect.DeepEqual(call, calls[0]) {
			r.Fatalf("the repeat is %+v, and the first call was %+v", call, calls[0])
		}
	}
}

// zoned is a cloud with zones.
type zoned struct{ *cloud }

func (zoned) Prepare(provider.Cluster, string) map[string]string {
	return map[string]string{"zone": "a"}
}

func withZones(o *Options) { o.Provider = zoned{o.Provider.(*cloud)} }

func TestUnknownOutcomeAndThrottleRepeatTheSameCall(t *testing.T) {
	run(t, func(r *rig) {
		r.cloud.onLaunch = func(_ context.Context, nth int, call provider.Call) (provider.Outcome, error) {
			switch nth {
			case 1:
				r.cloud.start(call)
				return provider.Outcome{}, errLost
			case 2:
				throttled := call.Refuse(apiv1.Failure_THROTTLED, "slow down")
				throttled.RetryParameters = map[string]string{"zone": "b"}
				return throttled, nil
			}
			return r.cloud.start(call), nil
		}
		r.start(withZones)
		r.buy("small", 3)
		r.after(900*time.Millisecond, "3 REQUESTED")
		r.wantWarning(warnLaunchUnanswered, "the reply was lost")
		r.edit("image: one", "image: two")
		r.after(10*time.Second, "3 ALLOCATED")
		wantIdentical(r, 3)
		r.wantMachines(3)
		if got := with(r.cloud, func() any { return r.cloud.images[2] }); got != "one" {
			r.Errorf("the repeat launched image %v, want that of the first call", got)
		}
		if w := r.warning(warnLaunchUnanswered); w != "" {
			r.Errorf("the warning stays: %s", w)
		}
	})
}

func hangAfterFirstLaunch(r *rig) {
	r.cloud.onLaunch = func(ctx context.Context, nth int, call provider.Call) (provider.Outcome, error) {
		outcome := r.cloud.start(call)
		if nth == 1 {
			<-ctx.Done()
			return provider.Outcome{}, ctx.Err()
		}
		return outcome, nil
	}
}

func TestCrashBetweenCallAndRecord(t *testing.T) {
	run(t, func(r *rig) {
		hangAfterFirstLaunch(r)
		_, crash := r.start(withZones)
		r.buy("small", 3)
		r.after(time.Second, "3 REQUESTED")
		crash()
		r.start(withZones)
		r.after(5*time.Second, "3 ALLOCATED")
		wantIdentical(r, 2)
		r.wantMachines(3)
	})
}

func TestNoCallIsPreparedBeforeTheFirstList(t *testing.T) {
	run(t, func(r *rig) {
		_, crash := r.start(withZones)
		crash()
		listErr := errLost
		r.cloud.onList = func(l provider.Listing) (provider.Listing, error) { return l, listErr }
		r.buy("small", 1)
		r.start(withZones)
		r.after(time.Second, "1 QUEUED")
		with(r.cloud, func() any { listErr = nil; return nil })
		r.after(10*time.Second, "1 ALLOCATED")
	})
}

func TestCallWhoseSettingsAreLostIsNotRepeated(t *testing.T) {
	run(t, func(r *rig) {
		hangAfterFirstLaunch(r)
		_, crash := r.start()
		r.buy("small", 1)
		r.after(time.Second, "1 REQUESTED")
		crash()
		r.edit("image: one", "image: two")
		r.start()
		r.after(time.Minute, "1 REQUESTED")
		wantIdentical(r, 1)
		r.wantWarning(warnUnrepeatable, "settings have changed")
	})
}

// slowConn delays each call, so that two copies act on the same snapshot.
type slowConn struct{ grpc.ClientConnInterface }

func (c slowConn) Invoke(ctx context.Context, method string, req, resp any, opts ...grpc.CallOption) error {
	time.Sleep(20 * time.Millisecond)
	return c.ClientConnInterface.Invoke(ctx, method, req, resp, opts...)
}

func TestLateRefusalYieldsToAnotherCopysRepeat(t *testing.T) {
	run(t, func(r *rig) {
		r.cloud.onLaunch = func(_ context.Context, nth int, call provider.Call) (provider.Outcome, error) {
			time.Sleep(5 * time.Second)
			if nth == 1 {
				refused := call.Refuse(apiv1.Failure_STOCK_OUT, "none in a")
				refused.RetryParameters = map[string]string{"zone": "b"}
				return refused, nil
			}
			return r.cloud.start(call), nil
		}
		r.start(withZones)
		r.start(withZones)
		r.buy("small", 2)
		r.after(time.Minute, "2 ALLOCATED")
		r.wantMachines(2)
	})
}

func TestRefusalMovesToTheNextZone(t *testing.T) {
	for _, tc := range []struct{ name, stocked, want, zones string }{
		{"one has stock", "c", "2 ALLOCATED", "abc"},
		{"none has", "", "2 ALLOCATION_FAILED", "abcd"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			run(t, func(r *rig) {
				r.cloud.onLaunch = func(_ context.Context, _ int, call provider.Call) (provider.Outcome, error) {
					zone := call.Parameters["zone"]
					if zone == tc.stocked {
						return r.cloud.start(call), nil
					}
					refused := call.Refuse(apiv1.Failure_STOCK_OUT, "none in "+zone)
					if zone != "d" {
						refused.RetryParameters = map[string]string{"zone": string(zone[0] + 1)}
					}
					return refused, nil
				}
				r.start(withZones)
				r.buy("small", 2)
				r.after(500*time.Millisecond, tc.want)
				zones, ids := "", map[string]bool{}
				for _, call := range r.cloud.launches() {
					zones, ids[call.ID] = zones+call.Parameters["zone"], true
				}
				if zones != tc.zones || len(ids) != len(zones) {
					r.Errorf("tried zones %q under %d ids, want %q, each under its own", zones, len(ids), tc.zones)
				}
				if _, rests := r.snapshot().GetAvailability()["small"]; rests != (tc.stocked == "") {
					r.Errorf("the type rests: %v", rests)
				}
			})
		})
	}
}

func TestEndlessZonesAreCutOff(t *testing.T) {
	run(t, func(r *rig) {
		r.cloud.onLaunch = func(_ context.Context, _ int, call provider.Call) (provider.Outcome, error) {
			refused := call.Refuse(apiv1.Failure_ZONE, "try again")
			refused.RetryParameters = map[string]string{"zone": "next"}
			return refused, nil
		}
		r.start()
		r.buy("small", 1)
		r.after(10*time.Second, "1 ALLOCATION_FAILED")
	})
}

func TestPartialFill(t *testing.T) {
	run(t, func(r *rig) {
		r.cloud.onLaunch = func(_ context.Context, _ int, call provider.Call) (provider.Outcome, error) {
			rest := provider.Failed(call.Keys[2], apiv1.Failure_UNFILLED, "only two")
			call.Keys = call.Keys[:2]
			return provider.Outcome{Results: append(r.cloud.start(call).Results, rest)}, nil
		}
		r.start()
		r.buy("small", 3)
		r.after(10*time.Second, "2 ALLOCATED, 1 ALLOCATION_FAILED")
		wantIdentical(r, 1)
	})
}

func TestRefusalWaitsWhileItsCallWillBeRepeated(t *testing.T) {
	run(t, func(r *rig) {
		r.cloud.onLaunch = func(_ context.Context, nth int, call provider.Call) (provider.Outcome, error) {
			if nth > 1 {
				return r.cloud.start(call), nil
			}
			return provider.Outcome{Results: []*apiv1.LaunchResult{provider.Failed(call.Keys[0], apiv1.Failure_STOCK_OUT, "none")}}, nil
		}
		r.start()
		r.buy("small", 2)
		r.after(10*time.Second, "2 ALLOCATED")
	})
}

func TestBadResultIsSetAside(t *testing.T) {
	run(t, func(r *rig) {
		r.cloud.onLaunch = func(_ context.Context, _ int, call provider.Call) (provider.Outcome, error) {
			return provider.Outcome{Results: []*apiv1.LaunchResult{
				provider.Started(call.Keys[0], &apiv1.Machine{Id: "good", Address: strings.Repeat("\xff", 9000)}),
				provider.Started(call.Keys[1], &apiv1.Machine{}),
				provider.Started(call.Keys[2], &apiv1.Machine{Id: "twice"}),
				provider.Started(call.Keys[3], &apiv1.Machine{Id: "twice"}),
				provider.Failed(call.Keys[4], 99, strings.Repeat("long", 9000)),
				provider.Started("never asked for", &apiv1.Machine{Id: "other"}),
				nil,
			}}, nil
		}
		r.start()
		r.buy("small", 5)
		r.after(time.Second, "1 ALLOCATED, 4 REQUESTED")
		r.wantWarning(warnBadAnswer, "no usable id")
	})
}

func TestHangingTypeLeavesRoomForOthers(t *testing.T) {
	run(t, func(r *rig) {
		r.cloud.onLaunch = func(ctx context.Context, _ int, call provider.Call) (provider.Outcome, error) {
			if call.NodeType == "large" {
				<-ctx.Done()
				return provider.Outcome{}, ctx.Err()
			}
			return r.cloud.start(call), nil
		}
		r.start()
		for range 20 {
			r.buy("large", 1)
			time.Sleep(500 * time.Millisecond)
		}
		r.buy("small", 1)
		r.after(time.Second, "1 ALLOCATED, 16 QUEUED, 4 REQUESTED")
	})
}

func TestUpscalingSpeed(t *testing.T) {
	run(t, func(r *rig) {
		r.edit("max_workers:", "upscaling_speed: 2\nmax_workers:")
		r.start()
		r.buy("small", 30)
		r.after(4*time.Second, "2 ALLOCATED, 28 QUEUED")
		r.after(3*time.Second, "4 ALLOCATED, 26 QUEUED")
		r.reportAll(apiv1.ReportedNode_ALIVE)
		r.after(0, "8 ALLOCATED, 18 QUEUED, 4 RUNNING")
	})
}

func TestPauseHoldsRepeats(t *testing.T) {
	run(t, func(r *rig) {
		r.cloud.onLaunch = func(context.Context, int, provider.Call) (provider.Outcome, error) {
			return provider.Outcome{}, errLost
		}
		r.start()
		r.buy("small", 1)
		time.Sleep(500 * time.Millisecond)
		_, err := r.state.Pause(r.Context(), &apiv1.PauseRequest{})
		r.must(err)
		r.after(time.Minute, "1 REQUESTED")
		wantIdentical(r, 1)
	})
}

// scaler is a cloud that can only set a number, and has room for two machines.
type scaler struct{ *cloud }

func (s scaler) Launch(_ context.Context, cluster provider.Cluster, call provider.Call) (outcome provider.Outcome, _ error) {
	target := min(2, len(cluster.Ledger.Kept)+len(cluster.Ledger.Requested[call.NodeType]))
	s.start(provider.NewCall("pod", call.NodeType, target, nil))
	for _, key := range call.Keys {
		outcome.Results = append(outcome.Results, &apiv1.LaunchResult{Key: key})
	}
	return outcome, nil
}

func (s scaler) Scale(_ context.Context, cluster provider.Cluster) (givenUp []*apiv1.LaunchResult, _ error) {
	for _, request := range cluster.Ledger.Requested["small"] {
		if request.Waited > 20*time.Second {
			givenUp = append(givenUp, provider.Failed(request.Key, apiv1.Failure_QUOTA, "over quota"))
		}
	}
	return givenUp, nil
}

func TestKeylessProvider(t *testing.T) {
	run(t, func(r *rig) {
		r.start(func(o *Options) { o.Provider = scaler{r.cloud} })
		r.buy("small", 3)
		r.after(time.Second, "2 ALLOCATED, 1 REQUESTED")
		r.after(25*time.Second, "2 ALLOCATED, 1 ALLOCATION_FAILED")
	})
}

func TestTwoCopiesLaunchOnce(t *testing.T) {
	run(t, func(r *rig) {
		for range 2 {
			r.start(func(o *Options) { o.State = slowConn{r.conn} })
		}
		r.buy("small", 5)
		time.Sleep(time.Minute)
		r.wantMachines(5)
	})
}
