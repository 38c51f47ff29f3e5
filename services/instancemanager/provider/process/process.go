// Package process is the provider whose machines are `ray start` processes on this host.
//
// All that it knows is in a folder for each worker, so workers outlive it and any later process finds them again.
// Launch and Terminate only write down what is wanted; Run starts workers, one at a time, and ends them. A worker
// records its own process id before it becomes Ray, and only one can, so no crash doubles it. No process is
// signalled on the strength of a recorded id alone, since ids are reused.
package process

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/services/instancemanager/provider"
)

// Options configure a Provider.
type Options struct {
	// Dir holds the workers' records and logs. It is made at the first launch.
	Dir string
	// HeadAddress is the HOST:PORT that workers join.
	HeadAddress string
	// Executable is Ray's command. Empty means `ray`, found on the PATH.
	Executable string
	// StopGrace is the time from SIGTERM to SIGKILL. Zero means 10 seconds.
	StopGrace time.Duration
	Log       *slog.Logger
}

// Provider is a provider.Provider and a provider.Runner.
type Provider struct {
	opts Options
	dir  directory
	wake chan struct{}
}

// New returns a provider. It touches no file.
func New(opts Options) (*Provider, error) {
	dir, err := filepath.Abs(opts.Dir)
	if err != nil {
		return nil, err
	}
	opts.Executable, opts.StopGrace = cmp.Or(opts.Executable, "ray"), cmp.Or(opts.StopGrace, 10*time.Second)
	opts.Log = cmp.Or(opts.Log, slog.Default())
	return &Provider{opts: opts, dir: directory(dir), wake: make(chan struct{}, 1)}, nil
}

// Launch records a worker for each key, which is also its machine's id.
func (p *Provider) Launch(ctx context.Context, cluster provider.Cluster, call provider.Call) (provider.Outcome, error) {
	unlock, err := p.dir.lock(ctx)
	if err != nil {
		return provider.Outcome{}, err
	}
	defer unlock()
	defer p.wakeUp()

	var outcome provider.Outcome
	nodeType := cluster.File.Config.GetNodeTypes()[call.NodeType]
	_, noRay := FindRay(p.opts.Executable)
	for i, key := range call.Keys {
		s := newSpec(cluster.Name(), call, i, nodeType)
		switch w := p.dir.worker(key); {
		case !safeName.MatchString(key):
			outcome.Results = append(outcome.Results, provider.Failed(key, apiv1.Failure_CONFIGURATION, "the key cannot name a folder"))
		case p.dir.ended(key):
			outcome.Results = append(outcome.Results, provider.Failed(key, apiv1.Failure_LOST, "the worker has already ended"))
		case w.has(specFile):
			outcome.Results = append(outcome.Results, provider.Started(key, s.machine(key)))
		case noRay != nil:
			outcome.Results = append(outcome.Results, provider.Failed(key, apiv1.Failure_CONFIGURATION, noRay.Error()))
		default:
			if err := p.dir.create(key, s); err != nil {
				return provider.Outcome{}, fmt.Errorf("recording a worker: %w", err)
			}
			outcome.Results = append(outcome.Results, provider.Started(key, s.machine(key)))
		}
	}
	return outcome, nil
}

// Terminate marks workers for Run to end.
func (p *Provider) Terminate(
	ctx context.Context, cluster provider.Cluster, machineIDs []string,
) (map[string]error, error) {
	unlock, err := p.dir.lock(ctx)
	if err != nil {
		return nil, err
	}
	defer unlock()
	defer p.wakeUp()

	failed := map[string]error{}
	for _, id := range machineIDs {
		if !safeName.MatchString(id) {
			continue
		}
		w := p.dir.worker(id)
		s, err := w.spec()
		if err == nil && s.Cluster == cluster.Name() {
			err = errors.Join(w.mark(stopFile, ""), w.mark(dismissedFile, ""))
		}
		if err != nil && !errors.Is(err, os.ErrNotExist) {
			failed[id] = err
		}
	}
	return failed, nil
}

// List shows a worker until the last of its processes has gone.
func (p *Provider) List(_ context.Context, cluster provider.Cluster) (provider.Listing, error) {
	workers, broken, err := p.dir.workers()
	if err != nil {
		return provider.Listing{}, err
	}
	var listing provider.Listing
	for _, w := range workers {
		if w.Cluster != cluster.Name() {
			continue
		}
		m := w.machine(w.id())
		switch failure, failed := w.read(failureFile); {
		case failed && !w.has(dismissedFile):
			m.Failure = &apiv1.Failure{Class: apiv1.Failure_CONFIGURATION, Message: failure}
		case w.has(stopFile):
			m.Status = apiv1.Machine_TERMINATING
		case w.has(pidFile) && !w.has(readyFile):
			m.Status = apiv1.Machine_INSTALLING
		}
		listing.Machines = append(listing.Machines, m)
	}
	for _, w := range broken {
		listing.Warnings = append(listing.Warnings, &apiv1.Warning{
			Code: "worker_record_broken", Subject: w.id(),
			Message: fmt.Sprintf("%s cannot be read, so the worker is left alone; end its processes and remove its folder", w.path(specFile)),
		})
	}
	return listing, nil
}

func (p *Provider) wakeUp() {
	select {
	case p.wake <- struct{}{}:
	default:
	}
}
