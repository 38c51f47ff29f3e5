package client_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/fieldmaskpb"
	"pgregory.net/rapid"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/client"
)

var errDown = status.Error(codes.Unavailable, "down")

func at(ledger string, tick uint64) *apiv1.Snapshot {
	return &apiv1.Snapshot{LedgerId: ledger, Tick: tick}
}

func step(from, to uint64) *apiv1.Delta {
	return &apiv1.Delta{BaseTick: from, Replaced: &fieldmaskpb.FieldMask{Paths: []string{"tick"}}, Values: &apiv1.Snapshot{Tick: to}}
}

func TestWatch(t *testing.T) {
	for name, tc := range map[string]struct {
		steps   []any
		want    string
		streams int
	}{
		"applies deltas":                   {[]any{at("a", 1), step(1, 2), step(2, 5)}, "a1 a2 a5 ", 1},
		"reconnects":                       {[]any{errDown, at("a", 1), errDown, at("a", 3)}, "a1 a3 ", 3},
		"ticks never fall or repeat":       {[]any{at("a", 5), errDown, at("a", 4), step(4, 5), step(5, 6)}, "a5 a6 ", 2},
		"a new ledger starts again":        {[]any{at("a", 5), errDown, at("b", 1)}, "a5 b1 ", 2},
		"a delta on the wrong base":        {[]any{at("a", 1), step(2, 3), at("a", 4)}, "a1 a4 ", 2},
		"a delta with no snapshot to take": {[]any{step(0, 3), at("a", 4)}, "a4 ", 2},
	} {
		t.Run(name, func(t *testing.T) {
			withServer(t, func(t *testing.T, s *server, c *client.Client) {
				got := ""
				background(t, func(ctx context.Context) error {
					return c.Watch(ctx, func(s *apiv1.Snapshot) { got += fmt.Sprintf("%s%d ", s.GetLedgerId(), s.GetTick()) })
				})
				s.send(tc.steps...)
				if got != tc.want || int(s.streams.Load()) != tc.streams {
					t.Errorf("got %q on %d streams, want %q on %d", got, int(s.streams.Load()), tc.want, tc.streams)
				}
			})
		})
	}
}

func TestWatchLeavesASilentStreamButNotForASlowCaller(t *testing.T) {
	withServer(t, func(t *testing.T, s *server, c *client.Client) {
		background(t, func(ctx context.Context) error {
			return c.Watch(ctx, func(*apiv1.Snapshot) { time.Sleep(time.Minute) })
		})
		s.send(at("a", 1))
		for i, wait := range []time.Duration{64 * time.Second, 2 * time.Second} {
			time.Sleep(wait)
			synctest.Wait()
			if int(s.streams.Load()) != i+1 {
				t.Fatalf("%d streams, want %d", int(s.streams.Load()), i+1)
			}
		}
	})
}

func TestRefusalEndsWatchButNotAFollower(t *testing.T) {
	withServer(t, func(t *testing.T, s *server, c *client.Client) {
		refusal := status.Error(codes.Unauthenticated, "who?")
		go func() { s.stream <- refusal }()
		if err := c.Watch(t.Context(), func(*apiv1.Snapshot) {}); status.Code(err) != codes.Unauthenticated {
			t.Errorf("Watch returned %v", err)
		}
		follower := c.NewFollower()
		background(t, follower.Run)
		s.send(refusal, at("a", 1))
		if got, _ := follower.Latest(); got.GetTick() != 1 {
			t.Errorf("the follower has %v", got)
		}
	})
}

func TestAtLeast(t *testing.T) {
	withServer(t, func(t *testing.T, s *server, c *client.Client) {
		follower := c.NewFollower()
		background(t, follower.Run)
		wait := func(tick uint64, want *apiv1.Snapshot, steps ...any) {
			t.Helper()
			result := make(chan *apiv1.Snapshot)
			go func() {
				got, _ := follower.AtLeast(t.Context(), tick)
				result <- got
			}()
			synctest.Wait()
			s.send(steps...)
			if got := <-result; !proto.Equal(got, want) {
				t.Errorf("AtLeast(%d) = %v, want %v", tick, got, want)
			}
		}
		wait(0, at("a", 1), at("a", 1))
		wait(3, at("a", 4), step(1, 2), step(2, 4))
		wait(4, at("a", 4))
		wait(9, at("b", 1), at("b", 1))
		brief, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if _, err := follower.AtLeast(brief, 9); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("AtLeast returned %v", err)
		}
	})
}

func TestApplyDeltaGivesTheLaterSnapshot(t *testing.T) {
	nodeTypes := rapid.MapOf(rapid.StringMatching("[a-h]"), rapid.StringMatching("[xy]"))
	list := func(types map[string]string) (nodes []*apiv1.Node) {
		for _, id := range slices.Sorted(maps.Keys(types)) {
			nodes = append(nodes, &apiv1.Node{Id: id, NodeType: types[id]})
		}
		return nodes
	}
	rapid.Check(t, func(t *rapid.T) {
		before, after := nodeTypes.Draw(t, "before"), nodeTypes.Draw(t, "after")
		kept := map[string]float64{"x": 0.5}
		base := &apiv1.Snapshot{Tick: 1, Nodes: list(before), Stale: true, Demand: []*apiv1.Request{{Id: "cleared"}}, Availability: kept}
		want := &apiv1.Snapshot{Tick: 2, Nodes: list(after), Gangs: []*apiv1.Gang{{Id: "set"}}, Availability: kept}
		delta := step(1, 2)
		delta.Replaced.Paths = append(delta.Replaced.Paths, "stale", "demand", "gangs", "from_a_later_version")
		delta.Values.Gangs = want.GetGangs()
		delta.ChangedNodes = slices.DeleteFunc(list(after), func(n *apiv1.Node) bool { return before[n.GetId()] == n.GetNodeType() })
		delta.RemovedNodeIds = slices.DeleteFunc(slices.Sorted(maps.Keys(before)), func(id string) bool { return after[id] != "" })
		original := proto.CloneOf(base)
		got, err := client.ApplyDelta(base, delta)
		if err != nil || !proto.Equal(got, want) || !proto.Equal(base, original) {
			t.Fatalf("got %v, %v; want %v; the base became %v", got, err, want, base)
		}
	})
}

func TestApplyDeltaRefusesUnsortedNodes(t *testing.T) {
	delta := step(1, 2)
	delta.RemovedNodeIds = []string{"b", "a"}
	if _, err := client.ApplyDelta(at("a", 1), delta); err == nil {
		t.Error("no error")
	}
}

func TestWatchWaitsLongerForAServerThatIsSlow(t *testing.T) {
	withServer(t, func(t *testing.T, s *server, c *client.Client) {
		background(t, func(ctx context.Context) error { return c.Watch(ctx, func(*apiv1.Snapshot) {}) })
		for tick, wait := range []time.Duration{0, 4, 9, 1, 15} {
			time.Sleep(wait * time.Second)
			s.send(at("a", uint64(tick+1)))
		}
		if s.streams.Load() != 1 {
			t.Errorf("%d streams, want 1", s.streams.Load())
		}
	})
}

func TestThoseWhoShareAFollowerShareOneStream(t *testing.T) {
	withServer(t, func(t *testing.T, s *server, c *client.Client) {
		follower := c.NewFollower()
		first, stop := context.WithCancel(t.Context())
		background(t, func(context.Context) error { return follower.Run(first) })
		s.send(at("a", 1))
		background(t, follower.Run)
		if synctest.Wait(); s.streams.Load() != 1 {
			t.Errorf("%d streams, want 1", s.streams.Load())
		}
		stop()
		synctest.Wait()
		s.send(at("a", 2))
		if latest, _ := follower.Latest(); latest.GetTick() != 2 {
			t.Errorf("the second user sees tick %d, want 2", latest.GetTick())
		}
	})
}
