package system

import (
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	internalv1 "github.com/tickscale/tickscale/internal/api/v1"
	"github.com/tickscale/tickscale/internal/sim/simworld"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// promise is one of those in docs/reliability.md.
type promise string

const (
	launchesOnce promise = "1: nothing is launched twice"
	keepsLimits  promise = "2: no launch goes over a limit"
	sparesWork   promise = "3: no busy node is ended without a drain"
	keepsScaling promise = "4: one bad thing is set aside and reported"
	converges    promise = "5: the cluster converges"
	obeys        promise = "the operator's controls hold"
)

// judge holds what the cloud and the framework really did against what was stored and what the operator asked for.
// It never reads a snapshot to learn the truth. The simulator's lock guards it.
type judge struct {
	*run
	world *simworld.World

	// What the operator did.
	written []*apiv1.Config
	whole   *apiv1.Config   // the newest that was not cut short
	retired map[string]bool // machines and groups

	onNotice map[string]bool // machines that the cloud is taking back

	// What the store holds, and held.
	instances map[string]*record
	byMachine map[string]*record
	claims    map[string]*claim // by key
	configs   []storedConfig
	pausedAt  time.Time // zero unless paused
	drains    map[string]bool

	// What the state-manager was told.
	nodesAt, demandAt, tornAt time.Time

	calls          map[string]*apiv1.LaunchRequest
	sent           map[string]time.Time // by key: when the call that the cloud is serving was made
	slots          []slotCount
	brokenBuys     int
	reservedSpent  time.Time // when the reserved type last had no room
	reservedFailed bool
	joinedSmall    bool
	lastChange     time.Time // of the set of machines
}

// record is a stored instance, and its past.
type record struct {
	*apiv1.Node
	machine string // that was launched for it
	// forGangTry says that it was bought together with the broken type while a gang waited. Each try at such a gang
	// buys all its nodes, and those that work are idle until they are ended.
	forGangTry bool
	// countedAt is when it last began to count as room other than by a launch: adopted, or back from a drain.
	countedAt time.Time
	// askedAt is when it last stood in STOP_REQUESTED.
	askedAt time.Time
	// doomedAt is when it was last given up, and doomed how it stood then.
	doomedAt time.Time
	doomed   *apiv1.Instance
}

// claim is a key that was stored for an instance.
type claim struct {
	owner    *record
	attempts []time.Time
}

type storedConfig struct {
	*apiv1.Config
	at time.Time
}

func newJudge(r *run) *judge {
	return &judge{
		run: r, onNotice: map[string]bool{}, retired: map[string]bool{}, instances: map[string]*record{}, byMachine: map[string]*record{},
		claims: map[string]*claim{}, drains: map[string]bool{}, calls: map[string]*apiv1.LaunchRequest{}, sent: map[string]time.Time{},
	}
}

func pending(s apiv1.Node_State) bool { return s >= apiv1.Node_QUEUED && s < apiv1.Node_RUNNING }
func isRoom(s apiv1.Node_State) bool  { return pending(s) || s == apiv1.Node_RUNNING }
func counts(s apiv1.Node_State) bool  { return isRoom(s) || s == apiv1.Node_STOP_REQUESTED }
func exists(s apiv1.Node_State) bool  { return s >= apiv1.Node_QUEUED && s < apiv1.Node_TERMINATED }
func doomed(s apiv1.Node_State) bool  { return s == apiv1.Node_STOPPED || s == apiv1.Node_TERMINATING }

// observe is told of all that really happens.
func (j *judge) observe(e simworld.Event) {
	j.note("%v", e)
	switch e.Kind {
	case simworld.Launched:
		j.checkLaunch(e.Machine)
	case simworld.Terminated:
		j.checkTermination(e.Machine)
	case simworld.DrainAccepted:
		j.checkDrain(e.Machine)
	case simworld.Joined:
		j.joinedSmall = j.joinedSmall || e.NodeType == shrunken && e.Machine.Resources["CPU"] == shrunkenCPUs
	case simworld.Finished:
		if e.Resources["slot"] > 0 {
			j.slots = append(j.slots, slotCount{e.Time, j.slotsNow() - e.Count})
		}
	}
	if (e.Kind == simworld.Launched || e.Kind == simworld.Terminated) && e.NodeType != broken && !j.awaitsGang(e.Machine) {
		j.lastChange = e.Time
	}
}

// awaitsGang says whether a machine is from a recent try at a gang that needs the broken type.
func (j *judge) awaitsGang(m *simworld.Machine) bool {
	in := j.owner(m)
	return in != nil && in.forGangTry && !m.Busy() && time.Since(m.LaunchedAt) < 2*joinTimeout && len(j.world.Demand().GetGangs()) > 0
}

// transition is one instance's change in a write.
type transition struct {
	*record
	was *apiv1.Node // nil if it is new
}

func (t transition) entered(s apiv1.Node_State) bool {
	return t.GetState() == s && t.was.GetState() != s
}

// stored is told of every write that lands.
func (j *judge) stored(change *internalv1.Change) {
	j.noteReserved()
	if config := change.GetConfig(); config != nil {
		j.note("stored: a config with %d types", len(config.GetNodeTypes()))
		j.configs = append(j.configs, storedConfig{config, time.Now()})
		if !slices.ContainsFunc(j.written, func(c *apiv1.Config) bool { return proto.Equal(c, config) }) {
			j.fail(sparesWork, "a half-written config came into force")
		}
	}
	if meta := change.GetMeta(); meta != nil {
		j.reservedFailed = j.reservedFailed || meta.GetTypeStates()[reserved].GetFailure() != nil
		if !meta.GetPaused() {
			j.pausedAt = time.Time{}
		} else if j.pausedAt.IsZero() {
			j.pausedAt = time.Now()
		}
	}
	transitions := make([]transition, len(change.GetPut()))
	for i, node := range change.GetPut() {
		transitions[i] = j.put(node)
	}
	for _, id := range change.GetDelete() {
		if in := j.instances[id]; in != nil {
			in.Node = &apiv1.Node{Id: id, NodeType: in.GetNodeType(), State: apiv1.Node_TERMINATED}
			delete(j.instances, id)
		}
	}
	j.checkHold(transitions)
	j.checkPurchase(transitions)
	j.checkForce(transitions)
}

func (j *judge) put(node *apiv1.Node) transition {
	in, info := j.instances[node.GetId()], node.GetInstance()
	if in == nil {
		in = &record{}
		j.instances[node.GetId()] = in
	}
	t := transition{in, in.Node}
	in.Node = node
	if t.entered(node.GetState()) {
		j.note("stored: %s is %v %s %s", node.GetId(), node.GetState(), info.GetMachineId(), info.GetEndReason())
	}
	if id := info.GetMachineId(); id != "" && (exists(node.GetState()) || j.byMachine[id] == nil) {
		if other := j.byMachine[id]; other != nil && other != in && exists(other.GetState()) {
			j.fail(launchesOnce, "%s belongs to both %s and %s", id, other.GetId(), in.GetId())
		}
		j.byMachine[id] = in
	}
	if launch := info.GetLaunch(); launch != nil {
		key := fmt.Sprint(launch.GetId(), "-", info.GetLaunchIndex())
		if j.claims[key] == nil {
			j.claims[key] = &claim{owner: in}
		}
		if t.claimed() {
			j.claims[key].attempts = append(j.claims[key].attempts, time.Now())
		}
	}
	if exists(node.GetState()) && !exists(t.was.GetState()) && node.GetState() != apiv1.Node_QUEUED ||
		isRoom(node.GetState()) && t.was != nil && !isRoom(t.was.GetState()) {
		in.countedAt = time.Now()
	}
	if t.was.GetState() == apiv1.Node_STOP_REQUESTED || node.GetState() == apiv1.Node_STOP_REQUESTED {
		in.askedAt = time.Now()
	}
	if doomed(node.GetState()) && !doomed(t.was.GetState()) {
		in.doomedAt, in.doomed = time.Now(), info
	}
	return t
}

// claimed says whether the write allows a call to the provider.
func (t transition) claimed() bool {
	was, is := t.was.GetInstance().GetLaunch(), t.GetInstance().GetLaunch()
	return was.GetId() != is.GetId() || was.GetAttempt() != is.GetAttempt()
}

// owner returns the instance that stands for a machine, or nil for a stray.
func (j *judge) owner(m *simworld.Machine) *record {
	if in := j.byMachine[m.ID]; in != nil && exists(in.GetState()) {
		return in
	}
	if c := j.claims[m.Key]; c != nil && c.owner.GetState() == apiv1.Node_REQUESTED {
		return c.owner
	}
	return nil
}

// rulesSince returns each set of rules that has been in force since a time. The last is in force now.
func (j *judge) rulesSince(since time.Time) (all []rules) {
	for i, c := range j.configs {
		if i+1 < len(j.configs) && j.configs[i+1].at.Before(since) {
			continue
		}
		for _, at := range []time.Time{since, time.Now()} {
			r := rules{Config: c.Config}
			if j.settings.period.holds(at.Sub(j.start)) {
				r.period = j.settings.period
			}
			all = append(all, r)
		}
	}
	return all
}

func (j *judge) rules() rules {
	all := j.rulesSince(time.Now())
	if len(all) == 0 {
		return rules{Config: &apiv1.Config{}}
	}
	return all[len(all)-1]
}

// noteReport is told of each report that a state-manager accepted.
func (r *run) noteReport(req *apiv1.ReportRequest) {
	r.sim.Do(func(_ *simworld.World, now time.Time) {
		if nodes := req.GetNodes(); nodes != nil {
			r.judge.nodesAt = now
			if nodes.GetVersion() == 0 {
				r.judge.tornAt = now
			}
		}
		if req.GetDemand() != nil {
			r.judge.demandAt = now
		}
	})
}

// checkHold lets nothing begin while scaling is paused or the view is stale.
func (j *judge) checkHold(transitions []transition) {
	i := slices.IndexFunc(transitions, func(t transition) bool {
		return t.claimed() || t.entered(apiv1.Node_QUEUED) || t.entered(apiv1.Node_STOP_REQUESTED) ||
			t.entered(apiv1.Node_TERMINATING) && exists(t.was.GetState())
	})
	switch silence := max(time.Since(j.nodesAt), time.Since(j.demandAt)); {
	case i < 0:
	case !j.pausedAt.IsZero():
		j.fail(obeys, "%s became %v during a pause", transitions[i].GetId(), transitions[i].GetState())
	case silence > staleAfter+longestWrite:
		j.fail(sparesWork, "%s became %v on a view %v old", transitions[i].GetId(), transitions[i].GetState(), silence)
	}
}

// inFlight is how long after a write the cloud or the framework may still act on what stood before it.
const inFlight = 3*longestDelay + longestWrite

func (j *judge) checkPause(m *simworld.Machine, what string) {
	if !j.pausedAt.IsZero() && time.Since(j.pausedAt) > inFlight {
		j.fail(obeys, "%s was %s %v into a pause", m.ID, what, time.Since(j.pausedAt))
	}
}
