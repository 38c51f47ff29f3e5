package adapter

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tickscale/tickscale/internal/config"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/services/instancemanager/provider"
)

// cloud is a Backend with the faults of Ray's providers.
type cloud struct {
	mu sync.Mutex
	faults
	nodes, stopped map[string]Node
	made, creates  int
	updated        []string
}

type faults struct {
	// stock is the most that a create makes, or 0 for no limit. With soldOut it makes none.
	stock   int
	soldOut bool
	// names has a create return its ids, dropsTags forget the request, and reuses restart stopped machines with their old tags.
	names, dropsTags, reuses bool
	createErr, updateErr     error
	terminateErr             error
	createTakes, updateTakes time.Duration
	listTakes                time.Duration
	failsToStart             bool
	// hides leaves every machine out of lists, even when it is asked after.
	hides bool
}

func (c *cloud) set(f faults) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.faults = f
}

// take gives up the lock for a while.
func (c *cloud) take(ctx context.Context, d time.Duration) error {
	c.mu.Unlock()
	defer c.mu.Lock()
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ErrCutShort
	}
}

func (c *cloud) List(ctx context.Context, _ *config.File, _ []string) (List, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	list := List{Nodes: []Node{{ID: "head", Address: "10.0.0.1", Tags: Tags{Kind: KindHead}}}}
	if !c.hides {
		list.Nodes = slices.AppendSeq(list.Nodes, maps.Values(c.nodes))
	}
	return list, c.take(ctx, c.listTakes)
}

func (c *cloud) Create(ctx context.Context, _ *config.File, nodeType string, count int, request string) (ids []string, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.creates++; c.dropsTags {
		request = ""
	}
	for i := 0; i < count && !c.soldOut && (c.stock == 0 || i < c.stock); i++ {
		node := Node{ID: fmt.Sprint("m", c.made+1), Tags: Tags{Kind: KindWorker, NodeType: nodeType, Status: StatusUninitialized, Request: request}}
		node.NotRunning = c.failsToStart
		if old := slices.Sorted(maps.Keys(c.stopped)); c.reuses && len(old) > 0 {
			node = c.stopped[old[0]]
			delete(c.stopped, node.ID)
		} else {
			c.made++
		}
		if c.nodes[node.ID] = node; c.names && c.createErr == nil {
			ids = append(ids, node.ID)
		}
	}
	if err := c.take(ctx, c.createTakes); err != nil {
		return nil, err
	}
	return ids, c.createErr
}

func (c *cloud) Update(ctx context.Context, _ *config.File, node Node, headIP string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.updated = append(c.updated, node.ID); headIP != "10.0.0.1" {
		return errors.New("the head is not at " + headIP)
	}
	if err := errors.Join(c.take(ctx, c.updateTakes), c.updateErr); err != nil {
		return err
	}
	if live, exists := c.nodes[node.ID]; exists {
		live.Tags.Status, live.Tags.RuntimeHash = StatusUpToDate, "hash"
		c.nodes[node.ID] = live
	}
	return nil
}

func (c *cloud) Terminate(_ context.Context, _ *config.File, nodes []Node) (map[string]error, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, node := range nodes {
		if live, exists := c.nodes[node.ID]; exists && c.terminateErr == nil {
			c.stopped[node.ID] = live
			delete(c.nodes, node.ID)
		}
	}
	return nil, c.terminateErr
}

type memoryStore struct {
	data []byte
	err  error
}

func (s *memoryStore) Load() ([]byte, error) { return s.data, nil }

func (s *memoryStore) Save(data []byte) error {
	if s.err == nil {
		s.data = data
	}
	return s.err
}

// rig is a provider on a cloud, in virtual time.
type rig struct {
	*testing.T
	*Provider
	cloud   *cloud
	store   *memoryStore
	config  provider.Cluster
	headErr error
	stop    func()
}

func withRig(t *testing.T, kind string, f faults, test func(*rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		file := &config.File{Provider: config.Provider{Type: kind}, Config: &apiv1.Config{
			ClusterName: "c", NodeTypes: map[string]*apiv1.NodeType{"w": {LaunchDigest: "d"}, "pair": {GroupSize: new(int64(2))}},
		}}
		r := &rig{
			T: t, cloud: &cloud{faults: f, nodes: map[string]Node{}, stopped: map[string]Node{}}, store: &memoryStore{},
			config: provider.Cluster{File: file}, stop: func() {},
		}
		defer func() { r.stop() }()
		r.restart()
		test(r)
	})
}

func (r *rig) open() (provider.Provider, error) {
	return New(r.config.File, Options{
		Backend: r.cloud, Store: r.store, CheckHead: func(context.Context) error { return r.headErr }, Log: slog.New(slog.DiscardHandler),
	})
}

// restart is a crash: what the old provider stores as it stops is lost.
func (r *rig) restart() {
	synctest.Wait()
	stored := r.store.data
	r.stop()
	r.store.data = stored
	p, err := r.open()
	if err != nil {
		r.Fatal(err)
	}
	r.Provider = p.(*Provider)
	ctx, cancel := context.WithCancel(r.Context())
	var running sync.WaitGroup
	running.Go(func() { p.(provider.Runner).Run(ctx) })
	r.stop = func() { cancel(); running.Wait() }
}

func (r *rig) newCall(id string, size int) provider.Call {
	return provider.NewCall(id, "w", size, r.Prepare(r.config, "w"))
}

// wantLaunch wants, for each key, a machine's id or a class of failure.
func (r *rig) wantLaunch(call provider.Call, want ...string) {
	r.Helper()
	outcome, err := r.Launch(r.Context(), r.config, call)
	if err != nil {
		outcome = call.Refuse(provider.ClassOf(err), err.Error())
	}
	var got []string
	for _, result := range outcome.Results {
		if got = append(got, result.GetMachine().GetId()); result.GetFailure() != nil {
			got[len(got)-1] = result.GetFailure().GetClass().String()
		}
	}
	r.want("the answers", got, want)
}

// wantList wants each machine as its id, its key if it has one, and any failure's class.
func (r *rig) wantList(want ...string) {
	r.Helper()
	synctest.Wait()
	listing, err := r.List(r.Context(), r.config)
	if err != nil {
		r.Fatal(err)
	}
	var got []string
	for _, m := range listing.Machines {
		text := m.GetId()
		if m.GetKey() != "" {
			text += " " + m.GetKey()
		}
		if m.GetFailure() != nil {
			text += " " + m.GetFailure().GetClass().String()
		}
		got = append(got, text)
	}
	r.want("the list", got, want)
}

func (r *rig) wantWork(creates int, updated ...string) {
	r.Helper()
	time.Sleep(time.Second)
	r.cloud.mu.Lock()
	defer r.cloud.mu.Unlock()
	if r.want("the updates", slices.Sorted(slices.Values(r.cloud.updated)), updated); r.cloud.creates != creates {
		r.Errorf("there were %d creates, want %d", r.cloud.creates, creates)
	}
}

func (r *rig) add(id string, tags Tags) {
	r.cloud.mu.Lock()
	defer r.cloud.mu.Unlock()
	tags.Kind, tags.NodeType = KindWorker, "w"
	r.cloud.nodes[id] = Node{ID: id, Tags: tags}
}

func (r *rig) want(what string, got, want []string) {
	r.Helper()
	if !slices.Equal(got, want) {
		r.Errorf("%s: got %q, want %q", what, got, want)
	}
}
