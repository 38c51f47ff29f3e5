// Package kuberay is the provider whose machines are the worker Pods of a RayCluster, and the source of
// that cluster's config.
//
// It never creates or deletes a Pod. It sets each group's `replicas` and `workersToDelete` to what the ledger and the
// live Pods call for, in a patch that fails if anyone has changed the spec meanwhile, and the KubeRay operator does the
// rest. It needs only to get and patch the RayCluster and to list Pods.
package kuberay

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"k8s.io/client-go/rest"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/services/instancemanager/provider"
)

const patchTries = 5

// Options name a RayCluster, and say how to reach its API server.
type Options struct {
	REST      *rest.Config
	Namespace string
	Name      string
	Log       *slog.Logger
}

// Provider is a provider.Provider, a provider.Scaler and an instancemanager.ConfigSource.
type Provider struct {
	api    *api
	log    *slog.Logger
	listed atomic.Pointer[[]pod] // by the last List

	turn         chan struct{} // held by whoever syncs, and guards the fields below
	surplusSince map[string]time.Time
	restore      restoreDetector
}

// New returns a provider. It makes no call.
func New(opts Options) (*Provider, error) {
	api, err := newAPI(opts)
	if err != nil {
		return nil, err
	}
	return &Provider{api: api, log: cmp.Or(opts.Log, slog.Default()), turn: make(chan struct{}, 1)}, nil
}

// Launch raises `replicas` to cover the ledger, and accepts every key. Scale gives up on those that get no Pod.
func (p *Provider) Launch(ctx context.Context, cluster provider.Cluster, call provider.Call) (provider.Outcome, error) {
	if _, err := p.sync(ctx, cluster, nil); err != nil {
		return provider.Outcome{}, err
	}
	var outcome provider.Outcome
	for _, key := range call.Keys {
		outcome.Results = append(outcome.Results, &apiv1.LaunchResult{Key: key})
	}
	return outcome, nil
}

// Terminate names the Pods that the ledger is ending.
func (p *Provider) Terminate(
	ctx context.Context, cluster provider.Cluster, machineIDs []string,
) (map[string]error, error) {
	d, err := p.sync(ctx, cluster, nil)
	failed := map[string]error{}
	for _, id := range machineIDs {
		if cause := d.cannotEnd[id]; cause != nil {
			failed[id] = cause
		}
	}
	return failed, err
}

// Scale repairs what other writers have changed, and clears the names of Pods that are gone.
func (p *Provider) Scale(ctx context.Context, cluster provider.Cluster) ([]*apiv1.LaunchResult, error) {
	d, err := p.sync(ctx, cluster, p.listed.Swap(nil))
	return d.givenUp, err
}

// List returns the worker Pods.
func (p *Provider) List(ctx context.Context, cluster provider.Cluster) (provider.Listing, error) {
	if err := p.serves(cluster); err != nil {
		return provider.Listing{}, err
	}
	pods, err := p.api.workers(ctx)
	if err != nil {
		return provider.Listing{}, err
	}
	p.listed.Store(&pods)
	return listingOf(pods, cluster.File.Config, waitsOf(cluster), time.Now()), nil
}

func (p *Provider) serves(cluster provider.Cluster) error {
	if cluster.Name() != p.api.name {
		return provider.Errorf(apiv1.Failure_CONFIGURATION, "the ledger is that of cluster %q, and the RayCluster is %q", cluster.Name(), p.api.name)
	}
	return nil
}

// sync makes the RayCluster match the ledger. Pods from a recent list may show that there is nothing to do;
// a patch is only ever made from Pods that were read after the spec.
func (p *Provider) sync(ctx context.Context, cluster provider.Cluster, recent *[]pod) (decision, error) {
	if err := p.serves(cluster); err != nil {
		return decision{}, err
	}
	select {
	case p.turn <- struct{}{}:
		defer func() { <-p.turn }()
	case <-ctx.Done():
		return decision{}, ctx.Err()
	}
	for try := 1; ; try++ {
		rc, err := p.api.cluster(ctx)
		if err != nil || p.restore.outdated(rc, cluster.Ledger, time.Now()) {
			return decision{}, err
		}
		in := input{cluster: rc, ledger: cluster.Ledger, wait: waitsOf(cluster), now: time.Now(), surplusSince: p.surplusSince}
		if recent != nil {
			in.pods = *recent
			if d := decide(in); len(d.changes) == 0 && len(d.givenUp) == 0 {
				p.surplusSince = d.surplusSince
				return d, nil
			}
		}
		if in.pods, err = p.api.workers(ctx); err != nil {
			return decision{}, err
		}
		d := decide(in)
		p.surplusSince = d.surplusSince
		if len(d.changes) == 0 {
			return d, nil
		}
		switch err := p.api.patch(ctx, patchOf(rc, cluster.Ledger, d.changes)); {
		case err == nil:
			p.logChanges(ctx, rc, cluster.Ledger, d.changes)
			return d, nil
		case !lostRace(err) || try == patchTries:
			return decision{}, fmt.Errorf("patching the RayCluster: %w", err)
		}
	}
}

func (p *Provider) logChanges(ctx context.Context, rc *rayCluster, ledger *provider.Ledger, changes []change) {
	for _, c := range changes {
		g := rc.Spec.WorkerGroupSpecs[c.index]
		if c.replicas != g.Replicas || slices.ContainsFunc(c.toDelete, func(name string) bool { return !g.names(name) }) {
			p.log.InfoContext(ctx, "patched the RayCluster", "group", g.GroupName, "replicas", c.replicas, "was", g.Replicas,
				"to_delete", len(c.toDelete), "tick", ledger.Tick)
		}
	}
}
