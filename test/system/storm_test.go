package system

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/tickscale/tickscale/internal/sim/simworld"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// storm lets the script's faults strike, and returns once they have all stopped.
func (r *run) storm() {
	r.stormy.Store(true)
	ctx, cancel := context.WithTimeout(r.ctx, storm)
	defer cancel()
	var actors sync.WaitGroup
	// An act that lasts waits on ctx, and undoes itself before it returns.
	repeat := func(f fault, apart time.Duration, act func(context.Context, *dice)) {
		if d := newDice(r.seed, string(f)); r.faults[f] {
			actors.Go(func() {
				for wait(ctx, d.span(0, 2*apart)) == nil {
					act(ctx, d)
				}
			})
		}
	}
	repeat(crashes, time.Minute, func(_ context.Context, d *dice) { r.crash(r.anyProcess(d), "at rest") })
	repeat(leaderFreezes, time.Minute, func(context.Context, *dice) { r.term.Load().freeze() })
	repeat(partitions, time.Minute, r.partition)
	repeat(answersLost, 30*time.Second, r.loseReports)
	repeat(stockOuts, 20*time.Second, r.changeStock)
	repeat(preemptions, 40*time.Second, r.preempt)
	repeat(nodesVanish, 40*time.Second, r.killNode)
	repeat(strays, time.Minute, r.plantStray)
	repeat(partialViews, storm/3, r.hideHalf)
	repeat(emptyViews, storm/3, r.emptyView)
	repeat(configEdits, pick(newDice(r.seed, "edits"), 30*time.Second, 2*time.Minute), r.operator.edit)
	repeat(priceChanges, 45*time.Second, r.operator.changePrices)
	repeat(unmanagedNodes, 90*time.Second, r.addUnmanaged)
	repeat(secondSource, 30*time.Second, r.changeQueue)
	repeat(configCuts, time.Minute, r.operator.cutShort)
	repeat(pauses, 2*time.Minute, r.operator.pause)
	repeat(protections, 40*time.Second, r.operator.protect)
	repeat(retirements, 40*time.Second, r.operator.retire)
	<-ctx.Done()
	r.stormy.Store(false)
	actors.Wait()
	r.sim.Do(func(w *simworld.World, _ time.Time) {
		for name := range listPrices {
			w.SetStock(name, simworld.Unlimited)
			for _, offering := range offeringNames {
				w.SetStock(name+"@"+offering, simworld.Unlimited)
			}
		}
	})
	r.sleep(longestDelay) // for the last late call
	r.operator.resume()
	r.note("the faults have stopped")
}

func (r *run) partition(ctx context.Context, d *dice) {
	name, length := r.anyProcess(d).name, d.span(0, 90*time.Second)
	r.strike(partitions, "%s cannot call out for %v", name, length)
	r.cutOff.Store(&name)
	_ = wait(ctx, length)
	r.cutOff.Store(nil)
}

// loseReports lets the framework hear of drains while nothing that it says arrives.
func (r *run) loseReports(ctx context.Context, d *dice) {
	length := d.span(0, staleAfter+10*time.Second)
	r.strike(answersLost, "reports are lost for %v", length)
	r.reportsLost.Store(true)
	_ = wait(ctx, length)
	r.reportsLost.Store(false)
}

// hideHalf hides half the nodes, once in a run: two spells could add up to the time after which a node counts as lost.
func (r *run) hideHalf(ctx context.Context, d *dice) {
	length := d.span(0, longestPartialView)
	r.strike(partialViews, "reports lack half the nodes for %v", length)
	r.viewPartial.Store(true)
	_ = wait(ctx, length)
	r.viewPartial.Store(false)
	<-ctx.Done()
}

func (r *run) emptyView(ctx context.Context, d *dice) {
	length := d.span(0, 4*time.Minute)
	r.strike(emptyViews, "reports lack all nodes for %v", length)
	r.viewEmpty.Store(true)
	_ = wait(ctx, length)
	r.viewEmpty.Store(false)
}

func (r *run) changeStock(_ context.Context, d *dice) {
	name, stock := pick(d, catalogue()...).Name, pick(d, 0, 0, 1, 3, simworld.Unlimited)
	if r.settings.nodeType(name).Offerings != nil && d.chance(0.8) {
		name += "@" + pick(d, offeringNames...)
	}
	r.strike(stockOuts, "the stock of %s is %d", name, stock)
	r.sim.Do(func(w *simworld.World, _ time.Time) { w.SetStock(name, stock) })
}

// withAnyMachine calls fn under the simulator's lock, unless there is no machine.
func (r *run) withAnyMachine(d *dice, fn func(*simworld.World, time.Time, *simworld.Machine)) {
	r.sim.Do(func(w *simworld.World, now time.Time) {
		if machines := w.Machines(); len(machines) > 0 {
			fn(w, now, pick(d, machines...))
		}
	})
}

func (r *run) preempt(_ context.Context, d *dice) {
	r.withAnyMachine(d, func(w *simworld.World, now time.Time, m *simworld.Machine) {
		notice := pick(d, 0, d.span(0, longestDelay))
		r.strike(preemptions, "the cloud takes %s back in %v", m.ID, notice)
		r.takeBack(w, now, m, notice)
	})
}

// takeBack has a node drain itself, as a spot machine does on notice. The caller holds the simulator's lock.
func (r *run) takeBack(w *simworld.World, now time.Time, m *simworld.Machine, notice time.Duration) {
	if notice > 0 && m.Phase == simworld.Alive {
		r.judge.onNotice[m.ID] = true
		w.Drain(now, m.NodeID(), true)
	}
	r.after(notice, func() { r.sim.Do(func(w *simworld.World, now time.Time) { w.Reclaim(now, m.ID) }) })
}

func (r *run) killNode(_ context.Context, d *dice) {
	r.withAnyMachine(d, func(w *simworld.World, now time.Time, m *simworld.Machine) {
		silent := d.chance(0.5)
		r.strike(nodesVanish, "the node of %s dies (silently: %v)", m.ID, silent)
		w.CrashNode(now, m.ID, silent)
	})
}

// plantStray starts a worker of this cluster behind the ledger's back.
func (r *run) plantStray(_ context.Context, d *dice) {
	t, key := pick(d, catalogue()[:3]...), fmt.Sprint(strayKey, d.number(0, 1<<30))
	r.note("FAULT: someone else launches a %s", t.Name)
	r.startStray(t, key, d.chance(0.3))
}

const strayKey = "stray-"

func (r *run) startStray(t nodeType, key string, neverJoins bool) {
	r.count(strays)
	r.sim.Do(func(w *simworld.World, now time.Time) {
		usual := r.fate
		defer func() { r.fate = usual }()
		r.fate = func(nodeType string) simworld.Fate {
			fate := usual(nodeType)
			fate.NeverJoins = fate.NeverJoins || neverJoins
			return fate
		}
		w.Launch(now, &apiv1.LaunchRequest{
			ClusterName: clusterName, NodeType: t.Name, Keys: []string{key},
			Type: &apiv1.NodeType{Resources: t.Resources, Labels: t.Labels},
		})
	})
}

// addUnmanaged joins a node that someone has started by hand. Some bear the name of a configured type.
func (r *run) addUnmanaged(_ context.Context, d *dice) {
	t := pick(d, catalogue()[:2]...)
	r.joinUnmanaged(simworld.OwnNode{NodeType: pick(d, "", t.Name), Resources: t.Resources, Labels: t.Labels})
}

func (r *run) joinUnmanaged(n simworld.OwnNode) {
	r.sim.Do(func(w *simworld.World, now time.Time) {
		n.ID = fmt.Sprint("own-", len(r.judge.unmanaged))
		r.strike(unmanagedNodes, "someone starts %s by hand", n.ID)
		r.judge.unmanaged = append(r.judge.unmanaged, n)
		w.AddNode(now, n)
	})
}

// cloudFate decides what becomes of each launch.
func (r *run) cloudFate(d *dice) func(string) simworld.Fate {
	strikes := func(f fault, odds float64) bool {
		struck := r.suffers(f) && d.chance(odds)
		if struck {
			r.count(f)
		}
		return struck
	}
	refuse := func(class apiv1.Failure_Class) simworld.Fate {
		return simworld.Fate{Failure: &apiv1.Failure{Class: class, Message: "the simulated cloud says " + class.String()}}
	}
	alwaysSmall := d.chance(0.7)
	return func(nodeType string) simworld.Fate {
		fate := simworld.Fate{Boot: d.span(time.Second, longestBoot), Shutdown: d.span(0, 10*time.Second)}
		switch {
		case nodeType == broken:
			r.count(brokenNodeType)
			if fate.NeverJoins = true; r.brokenAs != apiv1.Failure_UNSPECIFIED {
				return refuse(r.brokenAs)
			}
		case strings.Contains(nodeType, "@") && strikes(stockOuts, 0.15):
			return refuse(pick(d, apiv1.Failure_STOCK_OUT, apiv1.Failure_QUOTA))
		case strikes(throttling, 3*r.rate+0.2):
			return refuse(apiv1.Failure_THROTTLED)
		case strikes(partialFills, 0.15):
			return refuse(apiv1.Failure_UNFILLED)
		case strikes(neverJoins, 0.15):
			fate.NeverJoins, fate.Boot = d.chance(0.5), r.settings.timeouts().join+d.span(-5*time.Second, 5*time.Second)
		case strikes(earlyJoins, 0.5):
			fate.Boot = 0
		}
		if !r.faults[keyless] && strikes(lateLists, 0.5) { // a keyless provider's lists never lag
			fate.ListDelay = d.span(0, pick(d, 20*time.Second, 4*time.Minute))
		}
		if nodeType == shrunken && r.faults[smallJoins] && (alwaysSmall || strikes(smallJoins, 0.5)) {
			r.count(smallJoins)
			fate.Resources = amounts{"CPU": shrunkenCPUs}
		}
		return fate
	}
}

func (r *run) stuckID() string {
	id, _ := r.stuck.Load().(string)
	return id
}

// spareStuckMachine takes the machine that the cloud cannot end out of a request to end it, and returns the answer that says so.
func (r *run) spareStuckMachine(message proto.Message) (request, answer proto.Message) {
	req, _ := message.(*apiv1.TerminateRequest)
	if req == nil || !slices.Contains(req.GetMachineIds(), r.stuckID()) {
		return message, nil
	}
	r.count(stuckMachine)
	req = proto.CloneOf(req)
	req.MachineIds = slices.DeleteFunc(req.MachineIds, func(id string) bool { return id == r.stuckID() })
	return req, &apiv1.TerminateResponse{Errors: map[string]string{r.stuckID(): "termination protection is on"}}
}
