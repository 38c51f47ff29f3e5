package adapter

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/tickscale/tickscale/internal/config"
)

const (
	// maxUpdates bounds the threads and the ssh processes on the head.
	maxUpdates = 200
	// pollPause is the least time between the lists that look for a launch's machines.
	pollPause = time.Second
)

// Run implements provider.Runner. It lists, creates, updates and ends machines, and cuts all that short when ctx ends.
func (p *Provider) Run(ctx context.Context) {
	var running sync.WaitGroup
	defer running.Wait()
	running.Go(func() { p.keepListing(ctx) })
	for {
		p.mu.Lock()
		jobs := p.jobs
		p.jobs = nil
		p.mu.Unlock()
		for _, job := range jobs {
			running.Go(func() { job(ctx) })
		}
		select {
		case <-p.work:
		case <-ctx.Done():
			return
		}
	}
}

// wake tells Run and the calls that wait that something has changed.
func (p *Provider) wake() {
	close(p.changed)
	p.changed = make(chan struct{})
	select {
	case p.work <- struct{}{}:
	default:
	}
}

// askForList returns the number of a list that has yet to begin.
func (p *Provider) askForList() uint64 {
	p.wantedList = p.record.lists + 1
	p.wake()
	return p.wantedList
}

// keepListing lists when asked to, and while a key waits for its machine.
func (p *Provider) keepListing(ctx context.Context) {
	p.mu.Lock()
	defer p.mu.Unlock()
	asked := func() bool { return p.wantedList > p.record.lists }
	for pause := pollPause; ctx.Err() == nil; {
		pauseCtx, cancel := context.WithTimeout(ctx, pause)
		p.await(pauseCtx, asked)
		cancel()
		p.await(ctx, func() bool {
			return asked() || slices.ContainsFunc(slices.Collect(maps.Values(p.record.Calls)), (*call).open)
		})
		began := time.Now()
		if ctx.Err() == nil {
			p.list(ctx)
		}
		pause = max(pollPause, 3*time.Since(began))
	}
}

// list is called with the lock, and gives it up meanwhile.
func (p *Provider) list(ctx context.Context) {
	number, expected := p.record.beginList()
	file, began := p.file, time.Now()
	p.mu.Unlock()
	list, err := p.opts.Backend.List(ctx, file, expected)
	p.mu.Lock()
	defer p.wake()
	if p.lastList, p.listErr = number, err; err != nil || ctx.Err() != nil {
		return
	}
	p.listedAt = began
	p.record.observe(list, number, time.Now(), p.traits)
	p.listErr = p.beginUpdates()
}

// beginUpdates records that an update has begun before it does, so that none can run twice.
func (p *Provider) beginUpdates() error {
	var due []string
	free := maxUpdates
	for _, id := range slices.Sorted(maps.Keys(p.record.Setups)) {
		switch s, seen := p.record.Setups[id], p.record.seen[id]; {
		case s.Phase == updating:
			free--
		case s.Phase == waiting && seen.listed() && seen.ending == nil:
			due = append(due, id)
		}
	}
	due = due[:min(len(due), max(free, 0))]
	mark := func(to phase) {
		for _, id := range due {
			p.record.Setups[id].Phase = to
		}
	}
	mark(updating)
	if err := p.save(); err != nil {
		mark(waiting)
		return err
	}
	for _, id := range due {
		s, node, file, headIP := p.record.Setups[id], p.record.seen[id].Node, p.file, cmp.Or(p.record.headIP, p.opts.HeadIP)
		node.Tags.NodeType = p.record.Calls[s.Call].NodeType
		wanted, cancel := context.WithCancel(context.Background())
		s.cancel = cancel
		p.jobs = append(p.jobs, func(ctx context.Context) {
			defer context.AfterFunc(ctx, cancel)()
			defer cancel()
			p.update(wanted, file, node, headIP, s)
		})
	}
	return nil
}

func (p *Provider) create(ctx context.Context, file *config.File, callID string, c *call) {
	ids, err := p.opts.Backend.Create(ctx, file, c.NodeType, len(c.Answers), requestPrefix+callID)
	p.mu.Lock()
	defer p.mu.Unlock()
	c.creating, c.returned, c.waitingSince, c.named, c.err = false, p.record.lists, time.Now(), ids, err
	p.askForList()
}

func (p *Provider) update(ctx context.Context, file *config.File, node Node, headIP string, s *setup) {
	err := p.opts.Backend.Update(ctx, file, node, headIP)
	if err != nil && ctx.Err() == nil {
		p.opts.Log.WarnContext(ctx, "a machine could not be set up", "machine", node.ID, "error", err)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	s.finish(err)
	p.listErr = cmp.Or(p.save(), p.listErr)
}

func (p *Provider) terminate(ctx context.Context, file *config.File, nodes []Node, try *ending) {
	failed, err := p.opts.Backend.Terminate(ctx, file, nodes)
	if err != nil {
		failed = map[string]error{}
		for _, node := range nodes {
			failed[node.ID] = err
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	try.finished, try.failed = true, failed
	p.wake()
}

// save stores the record if it has changed.
func (p *Provider) save() error {
	data, err := json.Marshal(p.record)
	if err == nil && !bytes.Equal(data, p.saved) {
		err = p.opts.Store.Save(data)
	}
	if err != nil {
		return fmt.Errorf("cannot store the record of launches: %w", err)
	}
	p.saved = data
	return nil
}
