package system

import (
	"bytes"
	"context"
	"slices"
	"time"

	"google.golang.org/grpc"

	"github.com/tickscale/tickscale/internal/config"
	"github.com/tickscale/tickscale/internal/sim/simworld"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

const operatorName = "operator"

// operator edits the config and calls the public API.
type operator struct {
	run      *run
	api      apiv1.StateServiceClient
	editor   chan struct{} // held while the file is being changed
	settings settings
}

func newOperator(r *run) *operator {
	o := &operator{run: r, editor: make(chan struct{}, 1), settings: r.settings}
	o.settings.types = slices.Clone(o.settings.types)
	o.api = apiv1.NewStateServiceClient(r.toState(r.newProcess(operatorName, newDice(r.seed, operatorName))))
	return o
}

func (o *operator) save() {
	o.settings.revision++
	o.run.note("the config file is now:\n%s", o.settings.file())
	o.write(o.settings.file())
}

// write puts a file in place that stands long enough to count.
func (o *operator) write(file []byte) {
	parsed, err := config.Parse("cluster.yaml", file)
	whole := bytes.Equal(file, o.settings.file())
	o.run.sim.Do(func(*simworld.World, time.Time) {
		switch j := o.run.judge; {
		case err != nil && whole:
			j.fail(keepsScaling, "a whole config is rejected: %v", err)
		case err == nil:
			if j.written = append(j.written, parsed.Config); whole {
				j.whole = parsed.Config
			}
		}
	})
	o.run.file.Set(file)
}

// change edits the config and saves it.
func (o *operator) change(edit func(*settings)) {
	edit(&o.settings)
	o.run.count(configEdits)
	o.save()
}

func (o *operator) edit(_ context.Context, d *dice) {
	o.editor <- struct{}{}
	defer func() { <-o.editor }()
	s := &o.settings
	t := &s.types[d.number(0, len(s.types)-1)]
	pick(d,
		func() { t.Max = max(t.Min, d.number(0, 6)) },
		func() { t.Removed = !t.Removed },
		func() { t.NodeConfig = map[string]int{"image": s.revision} },
		func() { s.maxWorkers = pick(d, 3, 6, 12, 40) },
		func() { s.nodeType("small").Min = min(d.number(0, 3), s.nodeType("small").Max) },
		func() { s.priceCap = float64(d.number(0, 6)) },
		func() { s.headroom = d.number(0, 4) },
		func() {
			for i := range s.types {
				s.types[i].NodeConfig = map[string]int{"image": s.revision}
			}
		},
	)()
	o.run.count(configEdits)
	o.save()
}

// changePrices moves every price, as a market does, and nothing else.
func (o *operator) changePrices(_ context.Context, d *dice) {
	o.editor <- struct{}{}
	defer func() { <-o.editor }()
	for i, t := range o.settings.types {
		o.settings.types[i].Price = listPrices[t.Name] * pick(d, 0.25, 0.9, 1, 1.1, 3)
	}
	if o.settings.hasOfferings() {
		o.run.market.changePrices(d)
	}
	o.run.count(priceChanges)
	o.save()
}

// cutShort leaves a part of the file, for a moment or until someone notices.
func (o *operator) cutShort(ctx context.Context, d *dice) {
	o.editor <- struct{}{}
	defer func() { <-o.editor }()
	o.settings.revision++
	whole := o.settings.file()
	part := whole[:d.number(0, len(whole)-1)]
	if d.chance(0.7) {
		part = part[:bytes.LastIndexByte(part, '\n')+1]
	}
	length := pick(d, 900*time.Millisecond, d.span(0, 90*time.Second))
	o.run.strike(configCuts, "the config is cut after %d lines for %v", bytes.Count(part, []byte("\n")), length)
	if length < time.Second {
		o.run.file.Set(part)
	} else {
		o.write(part)
	}
	_ = wait(ctx, length)
	o.run.file.Set(whole)
}

// try makes one call, which may fail like any other.
func try[Request, Response any](o *operator, call func(context.Context, Request, ...grpc.CallOption) (Response, error), req Request) error {
	ctx, cancel := context.WithTimeout(o.run.ctx, 10*time.Second)
	defer cancel()
	_, err := call(ctx, req)
	o.run.note("the operator sends %T{%v}: %v", req, req, err)
	return err
}

func (o *operator) pause(ctx context.Context, d *dice) {
	o.run.count(pauses)
	_ = try(o, o.api.Pause, &apiv1.PauseRequest{})
	_ = wait(ctx, d.span(0, 3*time.Minute))
	_ = try(o, o.api.Pause, &apiv1.PauseRequest{Resume: true})
}

func (o *operator) resume() {
	for try(o, o.api.Pause, &apiv1.PauseRequest{Resume: true}) != nil && o.run.sleep(time.Second) {
	}
}

func (o *operator) protect(_ context.Context, d *dice) {
	var ids []string
	o.run.withAnyMachine(d, func(_ *simworld.World, _ time.Time, m *simworld.Machine) { ids = []string{pick(d, m.ID, m.NodeID())} })
	if ids != nil && try(o, o.api.Protect, &apiv1.ProtectRequest{NodeIds: ids, Unprotect: d.chance(0.2)}) == nil {
		o.run.count(protections)
	}
}

func (o *operator) unprotectAll() {
	var ids []string
	o.run.sim.Do(func(*simworld.World, time.Time) {
		for id, in := range o.run.judge.instances {
			if in.GetProtected() && exists(in.GetState()) {
				ids = append(ids, id)
			}
		}
	})
	if ids == nil {
		return
	}
	if err := try(o, o.api.Protect, &apiv1.ProtectRequest{NodeIds: ids, Unprotect: true}); err != nil {
		o.run.fail(converges, "protection cannot be lifted: %v", err)
	}
}

func (o *operator) retire(_ context.Context, d *dice) {
	var id string
	o.run.withAnyMachine(d, func(_ *simworld.World, _ time.Time, m *simworld.Machine) { id = m.ID })
	if id != "" {
		o.retireMachine(id)
	}
}

func (o *operator) retireMachine(id string) {
	o.run.sim.Do(func(w *simworld.World, _ time.Time) {
		o.run.judge.retired[id] = true
		if m := w.Machine(id); m != nil && m.Group != "" {
			o.run.judge.retired[m.Group] = true
		}
	})
	if try(o, o.api.Retire, &apiv1.RetireRequest{NodeIds: []string{id}}) == nil {
		o.run.count(retirements)
	}
}
