package client_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"go.opentelemetry.io/otel"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/tickscale/tickscale/internal/isolate"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/client"
)

func nodes(ids ...string) *client.Nodes {
	all := &client.Nodes{}
	for _, id := range ids {
		all.List = append(all.List, &apiv1.ReportedNode{Id: id})
	}
	return all
}

func waiting(id string) *apiv1.DemandSection {
	return &apiv1.DemandSection{Demand: []*apiv1.Request{{Id: id}}}
}

// describe writes a report in short, such as "delta +a -b demand x".
func describe(report *apiv1.ReportRequest) string {
	var words []string
	if section := report.GetNodes(); section != nil {
		words = append(words, map[bool]string{true: "whole", false: "delta"}[section.BaseVersion == nil])
		for _, node := range section.GetNodes() {
			words = append(words, "+"+node.GetId())
		}
		for _, id := range section.GetRemovedIds() {
			words = append(words, "-"+id)
		}
	}
	if report.GetDemand() != nil {
		words = append(words, "demand")
		for _, request := range report.GetDemand().GetDemand() {
			words = append(words, request.GetId())
		}
	}
	for _, answer := range report.GetDrainAnswers() {
		words = append(words, fmt.Sprintf("%s/%s=%v", answer.GetNodeId(), answer.GetDrainId(), answer.GetAccepted()))
	}
	for _, warning := range report.GetWarnings() {
		words = append(words, "!"+warning.GetCode())
	}
	return strings.Join(words, " ")
}

func (s *server) expect(t *testing.T, want string) []*apiv1.ReportRequest {
	t.Helper()
	reports := s.received()
	var got []string
	for _, report := range reports {
		got = append(got, describe(report))
	}
	if strings.Join(got, "; ") != want {
		t.Fatalf("reports: %q, want %q", got, want)
	}
	return reports
}

// reporting starts a reporter that has sent nodes a and b, and no demand.
func reporting(t *testing.T, s *server, c *client.Client, opts client.ReporterOptions) *client.Reporter {
	t.Helper()
	r := c.NewReporter("me", opts)
	background(t, r.Run)
	must(t, r.Update(client.View{Nodes: nodes("b", "a"), Demand: &apiv1.DemandSection{}}))
	s.expect(t, "whole +a +b demand")
	return r
}

func TestReporterSendsChangesAtOnceAndHeartbeats(t *testing.T) {
	withServer(t, func(t *testing.T, s *server, c *client.Client) {
		r := reporting(t, s, c, client.ReporterOptions{})
		view := nodes("b", "c")
		must(t, r.Update(client.View{Nodes: view}))
		first := s.expect(t, "delta +c -a")[0]
		view.List[0].Busy = true // the caller reuses its messages
		must(t, r.Update(client.View{Nodes: view}))
		if second := s.expect(t, "delta +b")[0]; second.GetNodes().GetBaseVersion() != first.GetNodes().GetVersion() {
			t.Errorf("%v does not build on %v", second, first)
		}
		must(t, r.Update(client.View{Nodes: &client.Nodes{Partial: true, List: nodes("d").List, Removed: []string{"c", "unknown"}}}))
		s.expect(t, "delta +d -c")
		must(t, r.Update(client.View{Nodes: &client.Nodes{Partial: true}, Demand: &apiv1.DemandSection{}}))
		s.expect(t, "")
		time.Sleep(4 * time.Second)
		s.expect(t, "delta demand; delta demand")
	})
}

func TestReporterPassesOnEachSectionsTime(t *testing.T) {
	withServer(t, func(t *testing.T, s *server, c *client.Client) {
		r := reporting(t, s, c, client.ReporterOptions{})
		for _, second := range []int64{100, 101} { // the same work at a later time is news
			view := client.View{Nodes: nodes("a", "b"), Demand: waiting("x")}
			view.Nodes.AsOf, view.Demand.AsOf = time.Unix(second+2, 0), timestamppb.New(time.Unix(second, 0))
			must(t, r.Update(view))
			got := s.expect(t, "delta demand x")[0]
			if got.GetNodes().GetAsOf().GetSeconds() != second+2 || got.GetDemand().GetAsOf().GetSeconds() != second {
				t.Errorf("got %v", got)
			}
		}
	})
}

func TestReporterSendsAllAgainAfterAFailure(t *testing.T) {
	withServer(t, func(t *testing.T, s *server, c *client.Client) {
		r := reporting(t, s, c, client.ReporterOptions{})
		s.fail(status.Error(codes.FailedPrecondition, "no such base"))
		must(t, r.Update(client.View{Nodes: nodes("a")}))
		s.expect(t, "delta -b; whole +a demand")

		s.fail(errDown, errDown)
		must(t, r.Update(client.View{Demand: waiting("x")}))
		s.expect(t, "demand x")
		if tick, err := r.Flush(t.Context()); tick != 7 || err != nil {
			t.Errorf("Flush = %d, %v", tick, err)
		}
		if got := s.received(); describe(got[0]) != "whole +a demand x" || describe(got[1]) != describe(got[0]) {
			t.Errorf("got %v", got)
		}
	})
}

func TestReporterSurfacesABadView(t *testing.T) {
	withServer(t, func(t *testing.T, s *server, c *client.Client) {
		told := make(chan error, 9)
		r := reporting(t, s, c, client.ReporterOptions{OnError: func(err error) { told <- err }})
		for _, bad := range []*client.Nodes{nodes("c", "c"), nodes(""), {List: []*apiv1.ReportedNode{nil}}} {
			if err := r.Update(client.View{Nodes: bad, Demand: waiting("x")}); status.Code(err) != codes.InvalidArgument {
				t.Errorf("Update(%v) returned %v", bad, err)
			}
		}
		s.expect(t, "")
		s.fail(status.Error(codes.InvalidArgument, "NaN"))
		if _, err := r.Flush(t.Context()); status.Code(err) != codes.InvalidArgument || status.Code(<-told) != codes.InvalidArgument {
			t.Errorf("Flush returned %v", err)
		}
		s.received()
		time.Sleep(time.Second)
		s.expect(t, "")
		must(t, r.Update(client.View{Demand: waiting("mended")}))
		s.expect(t, "whole +a +b demand mended")
	})
}

func TestReporterLetsALostViewGoStale(t *testing.T) {
	withServer(t, func(t *testing.T, s *server, c *client.Client) {
		r := reporting(t, s, c, client.ReporterOptions{MaxAge: 3 * time.Second})
		time.Sleep(time.Minute)
		s.expect(t, "delta demand")
		must(t, r.Update(client.View{Nodes: nodes("a", "b")}))
		s.expect(t, "delta")

		r.Suspend()
		r.SetWarnings(&apiv1.Warning{Code: "blind"})
		time.Sleep(2 * time.Second)
		s.expect(t, "!blind; !blind")
		must(t, r.Update(client.View{Nodes: nodes("a", "b"), Demand: &apiv1.DemandSection{}}))
		s.expect(t, "delta demand !blind")
	})
}

func TestOnlyChangedDemandStartsATrace(t *testing.T) { isolate.Run(t, onlyChangedDemandStartsATrace) }

func onlyChangedDemandStartsATrace(t *testing.T) {
	spans := tracetest.NewSpanRecorder()
	otel.SetTracerProvider(sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans)))
	withServer(t, func(t *testing.T, s *server, c *client.Client) {
		r := reporting(t, s, c, client.ReporterOptions{})
		for _, id := range []string{"a", "b", "c"} {
			must(t, r.Update(client.View{Nodes: nodes(id), Demand: waiting("x")}))
			time.Sleep(5 * time.Second)
		}
	})
	if got := spans.Ended(); len(got) != 1 || got[0].Name() != "report" {
		t.Errorf("spans: %v", got)
	}
}

func draining(tick uint64, source, drainID string, ids ...string) *apiv1.Snapshot {
	snapshot := at("a", tick)
	for _, id := range ids {
		snapshot.Nodes = append(snapshot.Nodes, &apiv1.Node{
			Id: id, State: apiv1.Node_STOP_REQUESTED,
			Instance: &apiv1.Instance{Source: source, Drain: &apiv1.Drain{Id: drainID}},
		})
	}
	return snapshot
}

func TestEachDrainIsAskedOnce(t *testing.T) {
	withServer(t, func(t *testing.T, s *server, c *client.Client) {
		asked := 0
		r := c.NewReporter("me", client.ReporterOptions{OnDrain: func(context.Context, *apiv1.Node) (client.Answer, error) {
			if asked++; asked == 2 {
				return client.Answer{}, errors.New("the framework is away")
			}
			return client.Answer{Accepted: asked == 1, Reason: "x" + strings.Repeat("é", 9000)}, nil
		}})
		background(t, r.Run)
		paused := draining(2, "me", "1", "n")
		paused.Paused = true
		s.send(draining(1, "another", "1", "n"), paused)
		s.expect(t, "")
		s.send(draining(3, "me", "1", "n"), step(3, 4))
		if reason := s.expect(t, "n/1=true")[0].GetDrainAnswers()[0].GetReason(); len(reason) != 8191 {
			t.Errorf("the reason has %d bytes", len(reason))
		}
		time.Sleep(3 * time.Second)
		s.send(step(4, 5))
		s.expect(t, "n/1=true") // the drain still stands, so the answer was lost

		s.send(draining(6, "me", "2", "n"), step(6, 7))
		s.expect(t, "")
		time.Sleep(time.Second)
		s.send(step(7, 8))
		s.expect(t, "n/2=false")
		if asked != 3 {
			t.Errorf("asked %d times, want 3", asked)
		}
	})
}

func TestThousandsOfDrains(t *testing.T) {
	withServer(t, func(t *testing.T, s *server, c *client.Client) {
		var mu sync.Mutex
		asked, running, most := map[string]int{}, 0, 0
		count := func(id string, by int) {
			mu.Lock()
			defer mu.Unlock()
			asked[id] += max(by, 0)
			running += by
			most = max(most, running)
		}
		r := c.NewReporter("me", client.ReporterOptions{DrainConcurrency: 50, OnDrain: func(_ context.Context, node *apiv1.Node) (client.Answer, error) {
			count(node.GetId(), 1)
			defer count(node.GetId(), -1)
			time.Sleep(10 * time.Millisecond)
			return client.Answer{Accepted: true}, nil
		}})
		background(t, r.Run)
		var ids []string
		for i := range 3000 {
			ids = append(ids, fmt.Sprintf("n%04d", i))
		}
		s.send(draining(1, "me", "1", ids...))
		time.Sleep(105 * time.Millisecond)
		s.send(draining(2, "me", "1", ids[:2000]...)) // the rest are called off while they wait
		time.Sleep(time.Second)
		answered := map[string]int{}
		for _, report := range s.received() {
			for _, answer := range report.GetDrainAnswers() {
				answered[answer.GetNodeId()]++
			}
		}
		for _, id := range ids[:2000] {
			if asked[id] != 1 || answered[id] != 1 {
				t.Fatalf("%s was asked %d times and answered %d times", id, asked[id], answered[id])
			}
		}
		if len(asked) != 2000 || most != 50 {
			t.Errorf("asked about %d nodes, %d at once", len(asked), most)
		}
	})
}

func TestWorkIsSentOnlyWhenItChanges(t *testing.T) {
	withServer(t, func(t *testing.T, s *server, c *client.Client) {
		r := reporting(t, s, c, client.ReporterOptions{})
		view := nodes("a", "b")
		node := view.List[0]
		sends := func(want string, pieces int, same bool) {
			t.Helper()
			must(t, r.Update(client.View{Nodes: view}))
			reports := s.expect(t, want)
			if sent := reports[len(reports)-1].GetNodes().GetNodes()[0]; len(sent.GetWork()) != pieces || sent.GetSameWork() != same {
				t.Fatalf("sent %v, want %d pieces and same_work %v", sent, pieces, same)
			}
		}
		node.Work = []*apiv1.Work{{Id: "1"}, {Id: "2"}}
		sends("delta +a", 2, false)
		node.Busy = true
		sends("delta +a", 0, true)
		node.Work[1].Movable = true
		sends("delta +a", 2, false)
		s.fail(status.Error(codes.FailedPrecondition, "no base"))
		node.Busy = false
		sends("delta +a; whole +a +b demand", 2, false)
		node.Work = nil
		sends("delta +a", 0, false)
	})
}

func TestALongBacklogIsRepeatedByItsVersionWhereTheServerKeepsIt(t *testing.T) {
	for old, want := range map[bool]string{false: "100 0 0 100 101 0", true: "100 100 100 100 101 101"} {
		withServer(t, func(t *testing.T, s *server, c *client.Client) {
			s.old = old
			r, backlog := reporting(t, s, c, client.ReporterOptions{}), &apiv1.DemandSection{Demand: slices.Repeat([]*apiv1.Request{{}}, 100)}
			must(t, r.Update(client.View{Demand: backlog}))
			time.Sleep(3 * time.Second)
			s.fail(status.Error(codes.FailedPrecondition, "no such version"))
			time.Sleep(2 * time.Second)
			backlog.Demand = append(backlog.Demand, &apiv1.Request{})
			must(t, r.Update(client.View{Demand: backlog}))
			time.Sleep(2 * time.Second)
			var sizes []string
			var version uint64
			for _, report := range s.received() {
				sizes = append(sizes, fmt.Sprint(len(report.GetDemand().GetDemand())))
				if version = cmp.Or(report.GetDemand().GetVersion(), version); report.GetDemand() == nil && report.GetSameDemand().GetVersion() != version {
					t.Errorf("%v does not repeat version %d", report, version)
				}
			}
			if got := strings.Join(sizes, " "); got != want {
				t.Errorf("the reports list %s requests, want %s", got, want)
			}
		})
	}
}
