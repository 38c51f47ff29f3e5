// Package remote is the provider that calls another program's tickscale.v1.ProviderService, and its
// CatalogService for the types that have offerings.
//
// It adds nothing to that contract: keeping a key to one machine is the server's duty.
package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/tickscale/tickscale/internal/config"
	"github.com/tickscale/tickscale/internal/policy"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/client"
	"github.com/tickscale/tickscale/services/instancemanager/provider"
)

var largeMessages = []grpc.CallOption{grpc.MaxCallRecvMsgSize(client.MaxMessageSize), grpc.MaxCallSendMsgSize(client.MaxMessageSize)}

// Provider is a provider.Provider over gRPC.
type Provider struct {
	rpc     apiv1.ProviderServiceClient
	catalog apiv1.CatalogServiceClient
	last    *lastLists
}

// New returns a provider on a connection that stays the caller's.
func New(conn grpc.ClientConnInterface) *Provider {
	return &Provider{rpc: apiv1.NewProviderServiceClient(conn), catalog: apiv1.NewCatalogServiceClient(conn), last: &lastLists{}}
}

// Launch sends only launch settings, so that a repeat is identical even if a limit or price has changed.
func (p *Provider) Launch(ctx context.Context, cluster provider.Cluster, call provider.Call) (provider.Outcome, error) {
	offering := policy.Offering{Type: call.NodeType, Name: call.Offering}
	resp, err := p.rpc.Launch(ctx, &apiv1.LaunchRequest{
		ClusterName: cluster.Name(), LaunchId: call.ID, Keys: call.Keys, NodeType: call.NodeType,
		Type: launchSettings(call.Spec(cluster)), NodeConfigJson: nodeConfigOf(cluster.File, call.NodeType), Parameters: call.Parameters,
		Offering: call.Offering, Listing: whatToBuy(offering.Listing(cluster.File.Config)), AllOrNothing: call.AllOrNothing,
	}, largeMessages...)
	return provider.Outcome{Results: resp.GetResults(), RetryParameters: resp.GetRetryParameters()}, explain(err)
}

func launchSettings(t *apiv1.NodeType) *apiv1.NodeType {
	sent := &apiv1.NodeType{Resources: t.GetResources(), Labels: t.GetLabels(), LaunchDigest: t.GetLaunchDigest()}
	if t.GetGroupSize() > 1 {
		sent.GroupSize = new(t.GetGroupSize())
	}
	return sent
}

func nodeConfigOf(file *config.File, nodeType string) string {
	if launch := file.Launch[nodeType]; launch != nil {
		return cmp.Or(launch.NodeConfigJSON, "{}")
	}
	return "{}"
}

// Terminate ends machines.
func (p *Provider) Terminate(
	ctx context.Context, cluster provider.Cluster, machineIDs []string,
) (map[string]error, error) {
	resp, err := p.rpc.Terminate(ctx, &apiv1.TerminateRequest{ClusterName: cluster.Name(), MachineIds: machineIDs}, largeMessages...)
	failed := map[string]error{}
	for id, cause := range resp.GetErrors() {
		failed[id] = errors.New(cause)
	}
	return failed, explain(err)
}

// List returns the cluster's workers.
func (p *Provider) List(ctx context.Context, cluster provider.Cluster) (provider.Listing, error) {
	resp, err := p.rpc.List(ctx, &apiv1.ListRequest{ClusterName: cluster.Name()}, largeMessages...)
	return provider.Listing{Machines: resp.GetMachines()}, explain(err)
}

// explain never makes a gRPC error definite: it says nothing of an earlier attempt.
func explain(err error) error {
	if err == nil {
		return nil
	}
	s := status.Convert(err)
	message := fmt.Sprintf("the remote provider: %v: %s", s.Code(), s.Message())
	if s.Code() == codes.ResourceExhausted {
		return &provider.Error{Class: apiv1.Failure_THROTTLED, Message: message}
	}
	return errors.New(message)
}
