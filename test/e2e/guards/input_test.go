//go:build e2e

package guards

import (
	"bytes"
	"context"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/tickscale/tickscale/internal/rpc"
	"github.com/tickscale/tickscale/internal/rpc/auth"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/test/internal/harness"
)

func startStateManager(t *testing.T) (harness.Server, *rpc.Conn) {
	// With an eager collector, peak memory shows what is held and not what is garbage.
	server := harness.Serve(t, "state-manager", []string{"GOGC=25"}, "serve", "state-manager")
	conn := dial(t, server.GRPC, auth.Credentials{})
	harness.AwaitSnapshot(t, conn, "a snapshot", func(*apiv1.Snapshot) error { return nil })
	return server, conn
}

func peakMiB(t *testing.T, server harness.Server) int {
	match := regexp.MustCompile(`VmHWM:\s+(\d+) kB`).FindStringSubmatch(contentOf(t, fmt.Sprintf("/proc/%d/status", server.PID())))
	kiB, err := strconv.Atoi(match[1])
	if err != nil {
		t.Fatal(err)
	}
	return kiB >> 10
}

// encoded is a message that is sent as exactly these bytes.
func encoded(data []byte) proto.Message {
	message := &emptypb.Empty{}
	message.ProtoReflect().SetUnknown(data)
	return message
}

func field(number protowire.Number, value []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(nil, number, protowire.BytesType), value)
}

func TestBadReportsNameTheCauseAndChangeNothing(t *testing.T) {
	server, conn := startStateManager(t)
	type amounts = map[string]float64
	// Each report also holds a good node and a good request, which must not land either.
	with := func(node *apiv1.ReportedNode, request *apiv1.Request) proto.Message {
		report := &apiv1.ReportRequest{Source: "s",
			Nodes:  &apiv1.NodesSection{Nodes: []*apiv1.ReportedNode{{Id: "good", Total: amounts{"CPU": 1}}}},
			Demand: &apiv1.DemandSection{Demand: []*apiv1.Request{{Resources: amounts{"CPU": 1}}}}}
		if node != nil {
			report.Nodes.Nodes = append(report.Nodes.Nodes, node)
		} else {
			report.Demand.Demand = append(report.Demand.Demand, request)
		}
		return report
	}
	for _, tc := range []struct {
		name   string
		report proto.Message
		want   string
	}{
		{"NaN", with(nil, &apiv1.Request{Resources: amounts{"CPU": math.NaN()}}), `demand[1].resources["CPU"]`},
		{"infinity", with(&apiv1.ReportedNode{Id: "n", Total: amounts{"CPU": math.Inf(1)}}, nil), `nodes[1].total["CPU"]`},
		{"a negative amount", with(&apiv1.ReportedNode{Id: "n", Used: amounts{"CPU": -1}}, nil), `nodes[1].used["CPU"]`},
		{"a negative count", with(nil, &apiv1.Request{Count: proto.Int64(-1)}), "demand[1].count"},
		{"a repeated id", with(&apiv1.ReportedNode{Id: "good"}, nil), "good"},
		{"a broken selector", with(nil, &apiv1.Request{Selector: map[string]string{"zone": "in(a,"}}), "zone"},
		{"too many devices", with(&apiv1.ReportedNode{Id: "n", Total: amounts{"GPU": 1e9}}, nil), "GPU"},
		{"twenty million nodes", encoded(field(2, bytes.Repeat(field(2, nil), 20_000_000))), "more than 200000"},
	} {
		err := conn.Invoke(t.Context(), apiv1.StateService_Report_FullMethodName, tc.report, &emptypb.Empty{})
		if status.Code(err) != codes.InvalidArgument || !strings.Contains(err.Error(), tc.want) {
			t.Errorf("%s: got %v, want InvalidArgument with %q", tc.name, err, tc.want)
		}
	}
	// Decoded, those nodes would take over 3,000 MiB.
	if peak := peakMiB(t, server); peak > 500 {
		t.Errorf("the server grew to %d MiB", peak)
	}
	err := conn.Invoke(t.Context(), apiv1.StateService_Report_FullMethodName, encoded(field(99, make([]byte, rpc.MaxMessageSize))), &emptypb.Empty{},
		grpc.MaxCallSendMsgSize(2*rpc.MaxMessageSize))
	if status.Code(err) != codes.ResourceExhausted || !strings.Contains(err.Error(), strconv.Itoa(rpc.MaxMessageSize)) {
		t.Errorf("a message over the limit: %v", err)
	}

	marker := reportAndSee(t, conn, 100_000_000)
	if len(marker.GetNodes()) != 0 || len(marker.GetDemand()) != 1 {
		t.Errorf("a refused report left %v and %v", marker.GetNodes(), marker.GetDemand())
	}
}

// reportAndSee is an ordinary client: it reports demand, and returns the snapshot that shows it.
func reportAndSee(t *testing.T, conn *rpc.Conn, count int64) *apiv1.Snapshot {
	report(t, conn, count)
	return harness.AwaitSnapshot(t, conn, "the report to show", func(s *apiv1.Snapshot) error {
		if !slices.ContainsFunc(s.GetDemand(), func(r *apiv1.Request) bool { return r.GetCount() == count }) {
			return fmt.Errorf("demand is %v", s.GetDemand())
		}
		return nil
	})
}

func report(t *testing.T, conn *rpc.Conn, count int64) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	_, err := apiv1.NewStateServiceClient(conn).Report(ctx, &apiv1.ReportRequest{Source: "ordinary", Nodes: &apiv1.NodesSection{},
		Demand: &apiv1.DemandSection{Demand: []*apiv1.Request{{Resources: map[string]float64{"CPU": 1}, Count: &count}}}})
	if err != nil {
		t.Fatal(err)
	}
}

// bulkyReport is half a MiB of nodes, all of which differ between an odd and an even round.
func bulkyReport(t *testing.T, round int) proto.Message {
	section := &apiv1.NodesSection{}
	for i := range 1000 {
		section.Nodes = append(section.Nodes, &apiv1.ReportedNode{Id: fmt.Sprint("n", i), Total: map[string]float64{"CPU": 8},
			Used: map[string]float64{"CPU": float64(1 + round%2)}, Labels: map[string]string{"filler": strings.Repeat("x", 470)}})
	}
	data, err := proto.Marshal(&apiv1.ReportRequest{Source: "flood", Nodes: section, Demand: &apiv1.DemandSection{}})
	if err != nil {
		t.Fatal(err)
	}
	return encoded(data)
}

func TestFloodAndDeafWatchersHoldUpNobody(t *testing.T) {
	const backlog, watchers, rounds = 800, 20, 40
	server, ordinary := startStateManager(t)
	ctx, cancel := context.WithCancel(t.Context())
	var flood sync.WaitGroup
	defer flood.Wait()
	defer cancel()

	deaf := apiv1.NewStateServiceClient(dial(t, server.GRPC, auth.Credentials{}))
	for range watchers {
		if _, err := deaf.Watch(ctx, &apiv1.WatchRequest{}); err != nil {
			t.Fatal(err)
		}
	}
	var served atomic.Int64
	flooder, reports := dial(t, server.GRPC, auth.Credentials{}), []proto.Message{bulkyReport(t, 0), bulkyReport(t, 1)}
	for i := range backlog {
		flood.Go(func() {
			for flooder.Invoke(ctx, apiv1.StateService_Report_FullMethodName, reports[i%2], &emptypb.Empty{}) == nil {
				served.Add(1)
			}
		})
	}

	var overtaken []int64
	for round := range int64(rounds) {
		before := served.Load()
		report(t, ordinary, 2*round+1)
		overtaken = append(overtaken, served.Load()-before)
		reportAndSee(t, ordinary, 2*round+2)
	}
	slices.Sort(overtaken)
	peak := peakMiB(t, server)
	t.Logf("the flood had %d reports served; an ordinary report waited for %d of them (median); peak memory %d MiB", served.Load(), overtaken[rounds/2], peak)
	if served.Load() < 2 {
		t.Error("the flood was not served at all")
	}
	if overtaken[rounds/2] > backlog/20 {
		t.Error("an ordinary report queued behind the flood")
	}
	// The flood's backlog is 400 MiB as bytes, and so are the snapshots that the watchers did not read.
	if peak > 400 {
		t.Error("the server held on to the backlog")
	}
}
