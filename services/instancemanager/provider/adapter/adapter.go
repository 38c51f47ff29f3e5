// Package adapter launches through Ray's own node providers and its node updater.
//
// Those promise little (see Backend), and this package makes the provider contract out of them. A call is recorded
// before its one create, and is never created for again. Each machine that then shows in a list is given one of the
// call's keys, and is updated once. Slow work goes on in Run, so calls only begin it and wait for a while.
package adapter

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/tickscale/tickscale/internal/config"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/services/instancemanager/provider"
)

const (
	// patience is how long a call waits for slow work. It is below the caller's deadline.
	patience = 20 * time.Second
	// maxBatch keeps a create short, since most providers ask for one machine after another.
	maxBatch = 50
	// recordParameter is the launch parameter that holds record.ID.
	recordParameter = "record"
)

// Store keeps the record through a crash.
type Store interface {
	// Load returns nil if nothing was ever saved.
	Load() ([]byte, error)
	Save(data []byte) error
}

// Options configure a Provider.
type Options struct {
	Backend Backend
	Store   Store
	// CheckHead returns an error while the head is gone. Nothing is created then.
	CheckHead func(context.Context) error
	// HeadIP is for a provider that lists no head. Empty stands for this host's address.
	HeadIP string
	Log    *slog.Logger
}

// Provider serves one cluster.
type Provider struct {
	opts    Options
	cluster string
	traits  traits
	// work wakes Run.
	work chan struct{}

	mu     sync.Mutex
	file   *config.File // the newest that a call has brought
	record *record
	saved  []byte
	// changed is closed and replaced whenever something that a call may wait for has happened.
	changed chan struct{}
	// jobs wait for Run to start them. There is at most one for each node type and for each machine.
	jobs []func(context.Context)
	// wantedList is the number of the list that some call waits for, and lastList that of the last to end.
	wantedList, lastList uint64
	listErr              error
	listedAt             time.Time // when the last list that succeeded began
}

var _ interface {
	provider.Provider
	provider.Preparer
	provider.Capable
	provider.Runner
} = (*Provider)(nil)

// New reads the record. The provider does nothing until Run.
func New(file *config.File, opts Options) (*Provider, error) {
	p := &Provider{
		opts: opts, cluster: file.Config.GetClusterName(), traits: traitsOf(file), file: file,
		work: make(chan struct{}, 1), changed: make(chan struct{}), record: newRecord(rand.Text()),
	}
	data, err := opts.Store.Load()
	if err == nil && data != nil {
		p.record, err = decodeRecord(data, time.Now())
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read the record of launches: %w", err)
	}
	return p, p.save()
}

// Capabilities implements provider.Capable.
func (*Provider) Capabilities() provider.Capabilities {
	return provider.Capabilities{MaxBatch: maxBatch, Keyed: true, ListLag: provider.MaxListLag}
}

// Prepare implements provider.Preparer.
func (p *Provider) Prepare(provider.Cluster, string) map[string]string {
	return map[string]string{recordParameter: p.record.ID}
}

// Launch implements provider.Provider.
func (p *Provider) Launch(ctx context.Context, cluster provider.Cluster, c provider.Call) (provider.Outcome, error) {
	if err := p.serves(cluster); err != nil {
		return provider.Outcome{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := p.begin(ctx, cluster.File, c); err != nil {
		return provider.Outcome{}, err
	}
	recorded := p.record.Calls[c.ID]
	p.await(ctx, func() bool { return !recorded.open() })
	if err := p.save(); err != nil {
		return provider.Outcome{}, err
	}
	return provider.Outcome{Results: p.record.results(c.ID, p.traits)}, nil
}

// begin records a call that is new, and has its machines created if it is ours. After an error the call is still new.
func (p *Provider) begin(ctx context.Context, file *config.File, c provider.Call) error {
	known := func() bool { return p.record.Calls[c.ID] != nil }
	foreign := c.Parameters[recordParameter] != p.record.ID
	var err error
	if !known() && !foreign {
		err = p.awaitTurn(ctx, c.NodeType, known)
	}
	if known() {
		return nil
	} else if err != nil {
		return err
	}
	now, nodeType := time.Now(), file.Config.GetNodeTypes()[c.NodeType]
	recorded := &call{
		NodeType: c.NodeType, Digest: nodeType.GetLaunchDigest(), GroupSize: int(nodeType.GetGroupSize()), At: now,
		Foreign: foreign, Answers: make([]answer, len(c.Keys)), creating: !foreign, began: p.record.lists, waitingSince: now,
	}
	p.record.forgetOldCalls(now)
	p.record.Calls[c.ID] = recorded
	if err := p.save(); err != nil {
		delete(p.record.Calls, c.ID)
		return err
	}
	if foreign {
		recorded.err = errors.New("another copy of tickscale began the launch")
	} else {
		p.jobs = append(p.jobs, func(ctx context.Context) { p.create(ctx, file, c.ID, recorded) })
	}
	p.wake()
	return nil
}

// awaitTurn lets one create of a type run at a time, since two might restart the same stopped machine.
func (p *Provider) awaitTurn(ctx context.Context, nodeType string, overtaken func() bool) error {
	for {
		if !p.await(ctx, func() bool { return overtaken() || !p.creating(nodeType) }) {
			return provider.Errorf(apiv1.Failure_THROTTLED, "the provider is still creating other machines of this type")
		}
		p.mu.Unlock()
		err := p.opts.CheckHead(ctx)
		p.mu.Lock()
		if err != nil {
			return provider.Errorf(apiv1.Failure_THROTTLED, "nothing is launched while the head is gone: %v", err)
		}
		if overtaken() || !p.creating(nodeType) {
			return nil
		}
	}
}

func (p *Provider) creating(nodeType string) bool {
	for _, c := range p.record.Calls {
		if c.creating && c.NodeType == nodeType {
			return true
		}
	}
	return false
}

// List implements provider.Provider. While a list takes longer than a call may, the last one stands.
func (p *Provider) List(ctx context.Context, cluster provider.Cluster) (provider.Listing, error) {
	if err := p.serves(cluster); err != nil {
		return provider.Listing{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	p.mu.Lock()
	defer p.mu.Unlock()
	if cluster.File.Text != nil {
		p.file = cluster.File
	}
	wanted := p.askForList()
	p.await(ctx, func() bool { return p.lastList >= wanted })
	if err := cmp.Or(p.checkListed(), p.save()); err != nil {
		return provider.Listing{}, err
	}
	return provider.Listing{Machines: p.record.machines(time.Now(), p.traits)}, nil
}

func (p *Provider) checkListed() error {
	if p.listErr == nil && time.Since(p.listedAt) > provider.MaxListLag {
		return errors.New("the provider's list has yet to return")
	}
	return p.listErr
}

// Terminate implements provider.Provider. A failure that comes after it has returned shows in the next try.
func (p *Provider) Terminate(ctx context.Context, cluster provider.Cluster, ids []string) (map[string]error, error) {
	if err := p.serves(cluster); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	p.mu.Lock()
	defer p.mu.Unlock()
	// Only a list says which machines are this cluster's workers.
	if p.listedAt.IsZero() {
		wanted := p.askForList()
		p.await(ctx, func() bool { return p.lastList >= wanted })
		if err := p.checkListed(); err != nil {
			return nil, err
		}
	}
	try, failed := &ending{}, map[string]error{}
	var nodes []Node
	for _, id := range ids {
		s := p.record.seen[id]
		if s == nil || s.ending != nil && !s.ending.finished {
			continue
		}
		if s.ending != nil && !s.leaving() {
			failed[id] = s.ending.failed[id]
		}
		s.ending, nodes = try, append(nodes, s.Node)
		p.record.Setups[id].stop()
	}
	if len(nodes) == 0 {
		return nil, nil
	}
	file := p.file
	p.jobs = append(p.jobs, func(ctx context.Context) { p.terminate(ctx, file, nodes, try) })
	p.wake()
	if p.await(ctx, func() bool { return try.finished }) {
		return try.failed, nil
	}
	return failed, nil
}

func (p *Provider) serves(cluster provider.Cluster) error {
	if cluster.Name() != p.cluster {
		return provider.Errorf(apiv1.Failure_CONFIGURATION, "the adapter was started for cluster %q, not %q", p.cluster, cluster.Name())
	}
	return nil
}

// await gives up the lock until ready says so, and returns false if ctx ends first.
func (p *Provider) await(ctx context.Context, ready func() bool) bool {
	for !ready() {
		if ctx.Err() != nil {
			return false
		}
		changed := p.changed
		p.mu.Unlock()
		select {
		case <-changed:
		case <-ctx.Done():
		}
		p.mu.Lock()
	}
	return true
}
