package system

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	internalv1 "github.com/tickscale/tickscale/internal/api/v1"
	"github.com/tickscale/tickscale/internal/sim/simworld"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/services/simulator"
)

// promise is one of those in docs/reliability.md.
type promise string

const (
	launchesOnce promise = "1: nothing is launched twice"
	keepsLimits  promise = "2: no launch goes over a limit"
	sparesWork   promise = "3: no busy node is ended without a drain"
	keepsScaling promise = "4: one bad thing is set aside and reported"
	converges    promise = "5: the cluster converges"
	agrees       promise = "the ledger applies a plan or shows why not"
	wastesLittle promise = "6: waste is bounded, and work that can run starts"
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

	// What the world did.
	onNotice     map[string]bool // machines that the cloud is taking back
	unmanaged    []simworld.OwnNode
	queued       int // the pieces that the second source last reported
	moments      []moment
	worldChanged chan struct{}
	lastChange   time.Time // of the set of machines

	// What the store holds, and held.
	instances map[string]*record
	byMachine map[string]*record
	claims    map[string]*claim // by key
	configs   []storedConfig
	editedAt  time.Time // when the config last changed in more than prices
	pausedAt  time.Time // zero unless paused
	drains    map[string]bool

	// What the state-manager was told.
	nodesAt, demandAt time.Time                  // by the framework
	hiddenAt          map[string]time.Time       // by machine: when a report last lacked its node
	dropped           map[string]*apiv1.Snapshot // by action: the last snapshot on which it was not applied

	// What was bought.
	calls         map[string]*apiv1.LaunchRequest
	sent          map[string]time.Time // by key: when the call that the cloud is serving was made
	moveDrains    int
	promised      map[string]float64 // by move, the saving an hour
	waste         waste
	backoff       backoff   // of the broken type
	reservedSpent time.Time // until when the reserved type could not be had
}

// record is a stored instance, and its past.
type record struct {
	*apiv1.Node
	machine string  // that was launched for it
	price   float64 // of its type when it was entered, or the last of its offering; 0 if the config lacked that
	// forGangTry says that it was bought together with the broken type, for a gang that both suit. Each try at such a gang
	// buys all its nodes, and those that work are idle until they are ended.
	forGangTry bool
	// interrupted says that its node has been seen to drain unasked.
	interrupted bool
	// requestedAt and answeredAt are when it entered and left REQUESTED.
	requestedAt, answeredAt time.Time
	// countedAt is when it last began to count as room other than by a launch: adopted, or back from a drain.
	countedAt time.Time
	// freedAt is when it last ceased to count against the limits.
	freedAt time.Time
	// askedAt is when it last stood in STOP_REQUESTED.
	askedAt time.Time
	// forcedAt is when each forced drain of it began, and calledOffAt when one was last given up.
	forcedAt    []time.Time
	calledOffAt time.Time
	// givenUp is how it stood when the ledger last gave up its machine, and endClaimedAt when a call to end that was first claimed.
	givenUp      *apiv1.Instance
	endClaimedAt time.Time
}

func (in *record) adopted() bool { return in.GetInstance().GetDecisionTick() == 0 }

func (in *record) driftedFrom(r rules) bool {
	digest := in.GetInstance().GetLaunchDigest()
	return digest != "" && digest != r.GetNodeTypes()[in.GetNodeType()].GetLaunchDigest()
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
		run: r, onNotice: map[string]bool{}, retired: map[string]bool{}, worldChanged: make(chan struct{}, 1),
		instances: map[string]*record{}, byMachine: map[string]*record{}, claims: map[string]*claim{}, drains: map[string]bool{},
		hiddenAt: map[string]time.Time{}, dropped: map[string]*apiv1.Snapshot{},
		calls: map[string]*apiv1.LaunchRequest{}, sent: map[string]time.Time{}, promised: map[string]float64{},
	}
}

// The judge spells out its own sets of states, to check the product's.

func pending(s apiv1.Node_State) bool {
	return s == apiv1.Node_QUEUED || s == apiv1.Node_REQUESTED || s == apiv1.Node_ALLOCATED || s == apiv1.Node_INSTALLING
}

func isRoom(s apiv1.Node_State) bool { return pending(s) || s == apiv1.Node_RUNNING }
func counts(s apiv1.Node_State) bool {
	return isRoom(s) || s == apiv1.Node_REPLACING || s == apiv1.Node_STOP_REQUESTED
}
func isGivenUp(s apiv1.Node_State) bool {
	return s == apiv1.Node_STOPPED || s == apiv1.Node_TERMINATING
}
func exists(s apiv1.Node_State) bool {
	return counts(s) || s == apiv1.Node_STOPPING || isGivenUp(s)
}

// observe is told of all that really happens.
func (j *judge) observe(e simworld.Event) {
	j.note("%v", e)
	j.noteChange()
	j.waste.observe(e)
	switch e.Kind {
	case simworld.Launched:
		j.checkLaunch(e.Machine)
	case simworld.Terminated:
		j.checkTermination(e.Machine)
	case simworld.DrainAccepted:
		j.checkDrain(e.Machine)
	}
	if (e.Kind == simworld.Launched || e.Kind == simworld.Terminated) && j.tryOf(j.owner(e.Machine), e.Machine) == nil {
		j.lastChange = e.Time
	}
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
		if !sameButForPrices(config, j.rules().Config) {
			j.editedAt = time.Now()
		}
		j.backoff.noteConfig(j.rules().Config, config)
		j.configs = append(j.configs, storedConfig{config, time.Now()})
		for _, in := range j.instances {
			if in.GetInstance().GetOffering() != "" {
				in.price, _ = j.rules().price(in)
			}
		}
		if file := withoutOfferings(config); !slices.ContainsFunc(j.written, func(c *apiv1.Config) bool { return proto.Equal(c, file) }) {
			j.fail(sparesWork, "a half-written config came into force")
		}
	}
	if meta := change.GetMeta(); meta != nil {
		if until := meta.GetTypeStates()[reserved].GetRestUntil().AsTime(); until.After(j.reservedSpent) {
			j.reservedSpent = until
		}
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
	j.checkStandstill(transitions)
	if j.truths == nil { // what is needed is then not what the config says, and promise 6 takes over
		j.checkPurchase(transitions)
	}
	j.checkForce(transitions)
}

func (j *judge) put(node *apiv1.Node) transition {
	in, info := j.instances[node.GetId()], node.GetInstance()
	if in == nil {
		in = &record{}
		in.price, _ = j.rules().price(&record{Node: node})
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
	if counts(t.was.GetState()) && !counts(node.GetState()) {
		in.freedAt = time.Now()
	}
	if t.entered(apiv1.Node_REQUESTED) {
		in.requestedAt = time.Now()
	}
	if t.was.GetState() == apiv1.Node_REQUESTED {
		in.answeredAt = time.Now()
	}
	if t.was.GetInstance().GetDrain().GetForce() && !info.GetDrain().GetForce() {
		in.calledOffAt = time.Now()
	}
	in.interrupted = in.interrupted || info.GetFailure().GetClass() == apiv1.Failure_INTERRUPTED
	if t.was.GetState() == apiv1.Node_STOP_REQUESTED || node.GetState() == apiv1.Node_STOP_REQUESTED {
		in.askedAt = time.Now()
	}
	if isGivenUp(node.GetState()) && !isGivenUp(t.was.GetState()) {
		in.givenUp, in.endClaimedAt = info, time.Time{}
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
	if j.faults[keyless] {
		return j.waitingOwner(m)
	}
	return nil
}

// machineOf returns the id of an instance's machine, even if the ledger has not heard of it yet.
func (j *judge) machineOf(in *record) string {
	if j.faults[keyless] && in.GetState() == apiv1.Node_REQUESTED {
		for _, m := range j.world.Machines() {
			if j.owner(m) == in {
				return m.ID
			}
		}
	}
	return cmp.Or(in.GetInstance().GetMachineId(), in.machine)
}

func (j *judge) countStored(nodeType string, inState func(apiv1.Node_State) bool) (n int) {
	for _, in := range j.instances {
		if in.GetNodeType() == nodeType && inState(in.GetState()) {
			n++
		}
	}
	return n
}

// unitSize is how many machines of a type start and end together.
func (j *judge) unitSize(nodeType string) int { return max(1, j.settings.nodeType(nodeType).GroupSize) }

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
	if req.GetSource() != simulator.Source {
		return
	}
	r.sim.Do(func(_ *simworld.World, now time.Time) {
		if req.GetNodes() != nil {
			r.judge.nodesAt = now
		}
		if req.GetDemand() != nil {
			r.judge.demandAt = now
		}
	})
}

// checkStandstill lets nothing begin while scaling is paused or the framework is silent.
func (j *judge) checkStandstill(transitions []transition) {
	i := slices.IndexFunc(transitions, func(t transition) bool {
		return t.claimed() || t.entered(apiv1.Node_QUEUED) || t.entered(apiv1.Node_STOP_REQUESTED) ||
			t.entered(apiv1.Node_TERMINATING) && exists(t.was.GetState())
	})
	if i < 0 {
		return
	}
	const silence = staleAfter + longestWrite
	switch t := transitions[i]; {
	case !j.pausedAt.IsZero():
		j.fail(obeys, "%s became %v during a pause", t.GetId(), t.GetState())
	case time.Since(j.nodesAt) > silence && (!j.nodesAt.IsZero() || !j.allows(silentSource, silence)):
		j.fail(sparesWork, "%s became %v on nodes %v old", t.GetId(), t.GetState(), time.Since(j.nodesAt))
	case time.Since(j.demandAt) > silence && !j.allows(silentSource, silence):
		j.fail(sparesWork, "%s became %v on demand %v old", t.GetId(), t.GetState(), time.Since(j.demandAt))
	}
}

func (j *judge) checkPause(m *simworld.Machine, what string) {
	if !j.pausedAt.IsZero() && !j.wasInFlight(j.pausedAt) {
		j.fail(obeys, "%s was %s %v into a pause", m.ID, what, time.Since(j.pausedAt))
	}
}

// wasInFlight says whether a call that arrives now may have been made before a time.
func (j *judge) wasInFlight(at time.Time) bool {
	age := time.Since(at)
	return age <= promptly || age <= inFlight && j.allows(lateAction, inFlight)
}
