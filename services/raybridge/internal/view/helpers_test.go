package view

import (
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/testing/protocmp"

	"github.com/tickscale/tickscale/internal/api/ray"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/resources"
)

type amounts = map[string]float64

const (
	span    = 2 * time.Second
	groupID = "3ef67d2a46131d986d746fa5722201000000"
)

var epoch = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

func at(seconds float64) time.Time { return epoch.Add(time.Duration(seconds * float64(time.Second))) }

func load[M proto.Message](t testing.TB, number string, message M) M {
	t.Helper()
	if err := proto.Unmarshal(captured(t, number), message); err != nil {
		t.Fatal(err)
	}
	return message
}

func captured(t testing.TB, number string) []byte {
	t.Helper()
	paths, _ := filepath.Glob("testdata/" + number + "-*.pb")
	if len(paths) != 1 {
		t.Fatalf("capture %s: found %v", number, paths)
	}
	data, err := os.ReadFile(paths[0])
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// capture returns the state in a captured reply.
func capture(t testing.TB, number string) *ray.ClusterResourceState {
	t.Helper()
	if number == "07" || number == "12" {
		return load(t, number, &ray.GetClusterStatusReply{}).GetClusterResourceState()
	}
	field, _ := protowire.ConsumeBytes(captured(t, number)[1:])
	state := &ray.ClusterResourceState{}
	if err := proto.Unmarshal(field, state); err != nil {
		t.Fatal(err)
	}
	return state
}

// raylet returns a running node whose id, as bytes, and whose machine are the name.
func raylet(name string, total, free amounts) *ray.NodeState {
	return &ray.NodeState{NodeId: []byte(name), InstanceId: name, Status: ray.NodeState_RUNNING, TotalResources: total, AvailableResources: free}
}

func idOf(name string) string { return hex.EncodeToString([]byte(name)) }

func pending(count int64, need amounts, zone ...string) *ray.ResourceRequestByCount {
	request := &ray.ResourceRequest{ResourcesBundle: need}
	if len(zone) > 0 {
		request.LabelSelectors = []*ray.LabelSelector{{LabelConstraints: []*ray.LabelConstraint{
			{LabelKey: "zone", Operator: ray.LabelConstraint_IN, LabelValues: zone},
		}}}
	}
	return &ray.ResourceRequestByCount{Request: request, Count: count}
}

func pendingGroup(id string, bundles ...amounts) *ray.GangResourceRequest {
	gang := &ray.GangResourceRequest{Details: id + ":PACK|PENDING"}
	for _, b := range bundles {
		gang.Requests = append(gang.Requests, &ray.ResourceRequest{ResourcesBundle: b})
	}
	return gang
}

func cluster(parts ...any) *ray.ClusterResourceState {
	state := &ray.ClusterResourceState{}
	for _, part := range parts {
		switch part := part.(type) {
		case *ray.NodeState:
			state.NodeStates = append(state.NodeStates, part)
		case *ray.ResourceRequestByCount:
			state.PendingResourceRequests = append(state.PendingResourceRequests, part)
		case *ray.GangResourceRequest:
			state.PendingGangResourceRequests = append(state.PendingGangResourceRequests, part)
		}
	}
	return state
}

// terse writes a request as "2x CPU=1 zone=b", with the machine on which it is stuck.
func terse(request *apiv1.Request) string {
	text := fmt.Sprintf("%dx %s", request.GetCount(), strings.Trim(strings.ReplaceAll(fmt.Sprint(request.GetResources())[3:], ":", "="), "[]"))
	if selector, _ := resources.SelectorOf(request); selector.String() != "" {
		text += " " + selector.String()
	}
	if stuck := request.GetStuck(); stuck != nil {
		name, _ := hex.DecodeString(stuck.GetNodeId())
		text += fmt.Sprintf(" stuck on %.8q", name)
	}
	return text
}

func terseAll(requests []*apiv1.Request) (texts []string) {
	for _, request := range requests {
		texts = append(texts, terse(request))
	}
	return texts
}

func machine(t *testing.T, r *Reading, name string) *Node {
	t.Helper()
	for _, n := range r.Nodes {
		if n.Reported.GetMachineId() == name {
			return n
		}
	}
	t.Fatalf("no node is on the machine %s", name)
	return nil
}

func same[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, protocmp.Transform(), cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}
