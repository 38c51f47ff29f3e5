package system

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/tickscale/tickscale/internal/config"
	"github.com/tickscale/tickscale/internal/policy"
	"github.com/tickscale/tickscale/internal/sim/simworld"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/services/instancemanager/provider"
	"github.com/tickscale/tickscale/services/instancemanager/provider/adapter"
)

// weakProvider is not among allFaults, since it has runs of its own.
const weakProvider fault = "the provider's errors may have started machines, and its lists are partial"

func TestPromisesHoldThroughTheAdapter(t *testing.T) {
	for seed := *firstSeed; seed < *firstSeed+max(1, *seeds/8); seed++ {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			t.Parallel()
			s := scriptFor(seed)
			// One copy runs, on the head, and calls Ray's provider in its own process, so no call to it is repeated.
			s.faults[weakProvider], s.faults[lateLists], s.faults[keyless], s.faults[twoCopies] = true, true, false, false
			result := simulate(t, s, playScript)
			if result.mustKeepPromises(t, s); result.struck[weakProvider] == 0 {
				t.Error("the provider never failed")
			}
		})
	}
}

// weakCloud is what outlives an instance-manager: the adapter's record, and the machines' tags.
type weakCloud struct {
	mu     sync.Mutex
	record []byte

	// The simulator's lock guards these.
	requests map[string]string // by call
	updated  map[string]bool   // by machine
	shown    map[string]bool   // by key
}

// weakBackend stands for one of Ray's providers, under the real adapter.
type weakBackend struct {
	*weakCloud
	link *link
}

func (r *run) newAdapter(link *link) provider.Provider {
	if r.weak == nil {
		r.weak = &weakCloud{requests: map[string]string{}, updated: map[string]bool{}, shown: map[string]bool{}}
	}
	b := weakBackend{r.weak, link}
	p, err := adapter.New(&config.File{Config: &apiv1.Config{ClusterName: clusterName}}, adapter.Options{
		Backend: b, Store: b, CheckHead: func(context.Context) error { return nil }, Log: quiet,
	})
	if err != nil {
		panic(err)
	}
	return p
}

func (b weakBackend) Load() ([]byte, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.record, nil
}

func (b weakBackend) Save(data []byte) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.link.from.ctx.Err() == nil {
		b.record = data
	}
	return b.link.from.ctx.Err()
}

// do acts on the cloud, unless the process has crashed. It may crash just before or after.
func (b weakBackend) do(ctx context.Context, method string, act func(*simworld.World, time.Time)) error {
	r, c := b.link.run, call{link: b.link, matters: method != "list"}
	for _, when := range []string{"before", "after"} {
		if c.crashes() {
			r.crash(c.from, when+" the provider's "+method)
		}
		if err := cmp.Or(wait(ctx, time.Millisecond), c.from.ctx.Err()); err != nil {
			return err
		}
		if when == "before" {
			r.sim.Do(act)
		}
	}
	return nil
}

func (b weakBackend) fails(what string) bool {
	struck := b.link.run.suffers(weakProvider) && b.link.from.dice.chance(0.3)
	if struck {
		b.link.run.strike(weakProvider, "the provider %s", what)
	}
	return struck
}

// Create makes one group after another, and stops at the first refusal. Nothing deduplicates it.
func (b weakBackend) Create(ctx context.Context, file *config.File, nodeType string, count int, request string) ([]string, error) {
	r, t, id := b.link.run, file.Config.GetNodeTypes()[nodeType], request[len("tickscale-"):]
	var made []string
	var refusal error
	err := b.do(ctx, "create", func(w *simworld.World, now time.Time) {
		if b.requests[id] != "" {
			r.fail(launchesOnce, "%s was created for twice", request)
		}
		b.requests[id] = request
		for keys := range slices.Chunk(provider.NewCall(id, nodeType, count, nil).Keys, int(max(1, t.GetGroupSize()))) {
			for _, key := range keys {
				r.judge.sent[key] = now
			}
			results := w.Launch(now, &apiv1.LaunchRequest{ClusterName: clusterName, NodeType: nodeType, Keys: keys, Type: proto.CloneOf(t)})
			for _, result := range results.GetResults() {
				if f := result.GetFailure(); f != nil {
					refusal = &provider.Error{Class: f.GetClass(), Message: f.GetMessage()}
					return
				}
				made = append(made, result.GetMachine().GetId())
			}
		}
	})
	switch {
	case err != nil || refusal != nil:
		return nil, cmp.Or(err, refusal)
	case b.fails("raises after it has made its machines"):
		return nil, errors.New("the connection was reset")
	case b.fails("does not say what it has made"):
		return nil, nil
	}
	return made, nil
}

// List may end after its first page. A call's machines begin to show in the order of their keys, as the judge pairs them.
func (b weakBackend) List(ctx context.Context, _ *config.File, expected []string) (list adapter.List, err error) {
	err = b.do(ctx, "list", func(w *simworld.World, now time.Time) {
		all := w.List(now, clusterName)
		page, asks := len(all), true
		if b.fails("lists only a part") {
			page, asks = b.link.from.dice.number(0, len(all)), b.link.from.dice.chance(0.5)
		}
		for i, m := range all {
			id, index, _ := policy.ParseLaunchKey(m.GetKey())
			overtakes := b.requests[id] != "" && slices.ContainsFunc(w.Machines(), func(other *simworld.Machine) bool {
				return other.Key == provider.Key(id, int(index)-1) && !b.shown[other.Key]
			})
			if overtakes || i >= page && (!asks || !slices.Contains(expected, m.GetId())) {
				continue
			}
			b.shown[m.GetKey()] = true
			tags := adapter.Tags{Kind: adapter.KindWorker, NodeType: m.GetNodeType(), Request: b.requests[id], Status: adapter.StatusUpToDate}
			list.Nodes = append(list.Nodes, adapter.Node{ID: m.GetId(), Tags: tags})
		}
		list.Gone = slices.DeleteFunc(slices.Clone(expected), func(id string) bool { return !asks || w.Machine(id) != nil })
	})
	return list, err
}

// Update does nothing but count, since the world's machines join by themselves.
func (b weakBackend) Update(ctx context.Context, _ *config.File, node adapter.Node, _ string) error {
	err := b.do(ctx, "update", func(*simworld.World, time.Time) {
		if b.updated[node.ID] {
			b.link.run.fail(sparesWork, "%s was updated twice; so far: %v", node.ID, slices.Sorted(maps.Keys(b.updated)))
		}
		b.updated[node.ID] = true
	})
	if err != nil {
		return adapter.ErrCutShort
	}
	return nil
}

func (b weakBackend) Terminate(ctx context.Context, _ *config.File, nodes []adapter.Node) (map[string]error, error) {
	r, failed := b.link.run, map[string]error{}
	var ids []string
	for _, node := range nodes {
		if node.ID == r.stuckID() {
			r.count(stuckMachine)
			failed[node.ID] = errors.New("it is protected")
		} else {
			ids = append(ids, node.ID)
		}
	}
	return failed, b.do(ctx, "terminate", func(w *simworld.World, now time.Time) { w.Terminate(now, clusterName, ids) })
}
