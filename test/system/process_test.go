package system

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"google.golang.org/grpc"

	"github.com/tickscale/tickscale/services/instancemanager"
	"github.com/tickscale/tickscale/services/scheduler"
	"github.com/tickscale/tickscale/services/statemanager"
)

var quiet = slog.New(slog.DiscardHandler)

// process is one life of one copy of a service. Once it has crashed, nothing that it does has any effect.
type process struct {
	name  string
	ctx   context.Context
	crash context.CancelFunc
	dice  *dice
	// ready and methods are set for a server.
	ready   func() bool
	methods map[string]method
}

type method struct {
	service any
	unary   grpc.MethodHandler
	stream  grpc.StreamHandler
}

// RegisterService implements grpc.ServiceRegistrar.
func (p *process) RegisterService(desc *grpc.ServiceDesc, service any) {
	for _, m := range desc.Methods {
		p.methods["/"+desc.ServiceName+"/"+m.MethodName] = method{service: service, unary: m.Handler}
	}
	for _, s := range desc.Streams {
		p.methods["/"+desc.ServiceName+"/"+s.StreamName] = method{service: service, stream: s.Handler}
	}
}

func (r *run) newProcess(name string, d *dice) *process {
	p := &process{name: name, dice: d, methods: map[string]method{}}
	p.ctx, p.crash = context.WithCancel(r.ctx)
	return p
}

type runner func(context.Context) error

func (r *run) startServices() {
	copies := 1
	if r.faults[twoCopies] {
		copies = 2
	}
	for i := 1; i <= copies; i++ {
		r.supervise(fmt.Sprint("state-manager-", i), func(p *process) runner {
			s := statemanager.New(statemanager.Options{Store: faultyStore{r, p}, Log: quiet, Random: p.dice.stream()})
			s.Register(p)
			p.ready = s.Ready
			return s.Run
		})
		r.supervise(fmt.Sprint("scheduler-", i), func(p *process) runner {
			return scheduler.New(scheduler.Options{State: r.toState(p), Log: quiet}).Run
		})
		r.supervise(fmt.Sprint("instance-manager-", i), func(p *process) runner {
			return instancemanager.New(instancemanager.Options{
				State: r.toState(p), Provider: r.newProvider(p), Config: r.file, Log: quiet, Random: p.dice.stream(),
			}).Run
		})
	}
	// The world outlives its reporter, as a cluster outlives its bridge.
	r.supervise("reporter-1", func(p *process) runner {
		r.reporter.Store(&spoiler{run: r, link: r.toState(p)})
		return r.sim.Run
	})
	if copies == 2 {
		r.supervise("reporter-2", r.pollingReporter)
	}
	if r.faults[secondSource] {
		r.supervise(queueName, r.queueReporter)
	}
}

// supervise starts a service, and starts it afresh after each crash.
func (r *run) supervise(name string, build func(*process) runner) {
	d := newDice(r.seed, name)
	r.tasks.Go(func() {
		for r.ctx.Err() == nil {
			p := r.newProcess(name, d)
			serve := build(p)
			r.processes.Store(name, p)
			if err := serve(p.ctx); err != nil || p.ctx.Err() == nil {
				r.fail(keepsScaling, "%s stopped by itself: %v", name, err)
			}
			down := pick(d, 0, time.Second, d.span(0, 10*time.Second), d.span(0, time.Minute))
			r.countFor(crashes, down)
			r.sleep(down)
		}
	})
}

func (r *run) process(name string) *process {
	p, _ := r.processes.Load(name)
	found, _ := p.(*process)
	return found
}

func (r *run) anyProcess(d *dice) *process {
	if queue := r.process(queueName); queue != nil && d.chance(0.2) {
		return queue
	}
	name := pick(d, "state-manager-", "scheduler-", "instance-manager-", "reporter-")
	if second := r.process(name + "2"); second != nil && d.chance(0.5) {
		return second
	}
	return r.process(name + "1")
}

func (r *run) crash(p *process, when string) {
	r.strike(crashes, "%s crashes %s", p.name, when)
	p.crash()
}

// leader returns a state-manager that believes that it leads, or nil.
func (r *run) leader(d *dice) *process {
	var ready []*process
	for _, name := range []string{"state-manager-1", "state-manager-2"} {
		if p := r.process(name); p != nil && p.ctx.Err() == nil && p.ready() {
			ready = append(ready, p)
		}
	}
	if len(ready) == 0 {
		return nil
	}
	return pick(d, ready...)
}
