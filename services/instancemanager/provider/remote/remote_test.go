package remote

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/tickscale/tickscale/internal/config"
	"github.com/tickscale/tickscale/internal/rpc"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/services/instancemanager/provider"
	"github.com/tickscale/tickscale/services/instancemanager/provider/providertest"
)

// server keeps the contract but for its one flaw.
type server struct {
	apiv1.UnimplementedProviderServiceServer
	apiv1.UnimplementedCatalogServiceServer
	flaw string

	mu      sync.Mutex
	byKey   map[string]*apiv1.Machine
	cluster map[*apiv1.Machine]string // of each machine that exists
	count   int
	last    *apiv1.LaunchRequest
	// wholeBatches counts the calls for all or nothing.
	wholeBatches int
}

func (s *server) Launch(_ context.Context, req *apiv1.LaunchRequest) (*apiv1.LaunchResponse, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.last = req
	if s.flaw == "is throttled" {
		return nil, status.Error(codes.ResourceExhausted, "slow down")
	}
	if req.GetOffering() == "sold-out" {
		return &apiv1.LaunchResponse{Results: provider.Call{Keys: req.GetKeys()}.Refuse(apiv1.Failure_STOCK_OUT, "").Results}, nil
	}
	if req.GetAllOrNothing() {
		s.wholeBatches++
	}
	resp := &apiv1.LaunchResponse{}
	for _, key := range req.GetKeys() {
		m := s.byKey[key]
		if m == nil || s.flaw == "ignores keys" || s.flaw == "forgets ended keys" && s.cluster[m] == "" {
			s.count++
			m = &apiv1.Machine{Id: fmt.Sprint("m", s.count), Key: key, NodeType: req.GetNodeType()}
			if s.flaw == "loses the type" {
				m.NodeType = ""
			}
			if s.flaw != "loses the offering" {
				m.Offering = req.GetOffering()
			}
			s.byKey[key], s.cluster[m] = m, req.GetClusterName()
		}
		resp.Results = append(resp.Results, provider.Started(key, m))
	}
	if s.flaw == "answers one key" {
		resp.Results = resp.Results[:1]
	}
	return resp, nil
}

func (s *server) Terminate(_ context.Context, req *apiv1.TerminateRequest) (*apiv1.TerminateResponse, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	resp := &apiv1.TerminateResponse{Errors: map[string]string{}}
	for _, id := range req.GetMachineIds() {
		before := len(s.cluster)
		for m, cluster := range s.cluster {
			if (m.GetId() == id || s.flaw == "ends everything") && (cluster == req.GetClusterName() || s.flaw == "ends others' machines") {
				delete(s.cluster, m)
			}
		}
		if len(s.cluster) == before && s.flaw == "fails on unknown ids" {
			resp.Errors[id] = "not found"
		}
	}
	return resp, nil
}

func (s *server) List(_ context.Context, req *apiv1.ListRequest) (*apiv1.ListResponse, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	resp := &apiv1.ListResponse{}
	for m, cluster := range s.cluster {
		if cluster == req.GetClusterName() || s.flaw == "lists others' machines" {
			resp.Machines = append(resp.Machines, m)
		}
	}
	return resp, nil
}

func serve(t *testing.T, flaw string) (*server, providertest.Subject) {
	file, err := config.Parse("test.yaml", []byte(`
cluster_name: test
provider: {type: remote, address: "127.0.0.1:1"}
head_node_type: head
available_node_types:
  head: {resources: {}, node_config: {}}
  cpu: {resources: {CPU: 2}, node_config: {image: one}, max_workers: 9}
`))
	if err != nil {
		t.Fatal(err)
	}
	grpcServer, err := rpc.NewServer(rpc.ServerOptions{Log: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	s := &server{flaw: flaw, byKey: map[string]*apiv1.Machine{}, cluster: map[*apiv1.Machine]string{}}
	apiv1.RegisterProviderServiceServer(grpcServer, s)
	apiv1.RegisterCatalogServiceServer(grpcServer, s)
	go func() { _ = grpcServer.Serve(t.Context()) }() // synctest waits for it
	conn := grpcServer.Local()
	t.Cleanup(func() { conn.Close() })
	return s, providertest.Subject{Open: func() (provider.Provider, error) { return New(conn), nil }, File: file, NodeType: "cpu", Patience: 1e9}
}

func TestConformance(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, subject := serve(t, "")
		providertest.Test(t, subject)
		if s.last.GetNodeConfigJson() != `{"image":"one"}` || s.last.GetType().GetResources()["CPU"] != 2 || s.last.GetType().MaxWorkers != nil {
			t.Errorf("the request was %v", s.last)
		}
	})
}

func TestSuiteFindsEachFlaw(t *testing.T) {
	for flaw, want := range map[string]string{
		"ignores keys":           "the repeat answered",
		"forgets ended keys":     "has ended starts no other",
		"loses the type":         `has node type ""`,
		"answers one key":        "want one each",
		"ends everything":        "ends just the machines named",
		"ends others' machines":  "neither sees nor ends",
		"lists others' machines": "lists this cluster's machines",
		"fails on unknown ids":   "not found",
		"is throttled":           "THROTTLED",
	} {
		t.Run(flaw, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s, subject := serve(t, flaw)
				var failures strings.Builder
				err := providertest.Run(t.Context(), subject, func(r providertest.Result) {
					if r.Err != nil {
						fmt.Fprintln(&failures, r.Name, r.Err)
					}
				})
				if err != nil || !strings.Contains(failures.String(), want) || len(s.cluster) > 0 {
					t.Errorf("error %v, %d machines left and failures %q; want a failure with %q", err, len(s.cluster), &failures, want)
				}
			})
		})
	}
}

func TestSuiteRefusesAClusterWithWorkers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, subject := serve(t, "")
		s.cluster[&apiv1.Machine{Id: "busy"}] = "test"
		err := providertest.Run(t.Context(), subject, func(r providertest.Result) { t.Errorf("ran %q", r.Name) })
		if err == nil || len(s.cluster) != 1 {
			t.Errorf("error %v, and %d machines", err, len(s.cluster))
		}
	})
}
