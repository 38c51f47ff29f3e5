package instancemanager

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/tickscale/tickscale/internal/config"
	"github.com/tickscale/tickscale/internal/policy"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

const (
	maxCalls = 16
	// maxCallsPerType keeps a type whose calls hang or are throttled from taking every slot.
	maxCallsPerType = 4
	defaultMaxBatch = 5000
	// upscalingRound is the period that upscaling_speed refers to: one round of Ray's autoscaler.
	upscalingRound = 5 * time.Second
	// strangerGrace lets whoever claimed an attempt finish or repeat it before anyone else steps in.
	strangerGrace = 2 * time.Second
)

// backoff is the pause after so many tries: a second, doubling up to the time that a call may take.
func backoff(tries int) time.Duration {
	return min(time.Second<<min(max(tries-1, 0), 5), providerTimeout)
}

// ownCall is what this process knows of a call that it has made. Losing it only delays a repeat.
type ownCall struct {
	nodeType  string
	file      *config.File
	attempt   int32
	busy      bool
	accepted  bool      // the provider has promised its machines
	notBefore time.Time // on the snapshots' clock
}

// launchInput is all that decideLaunches may look at beside the snapshot.
type launchInput struct {
	file     *config.File
	own      map[string]ownCall
	maxBatch int
	keyless  bool
	// unprepared holds back new calls, but not repeats.
	unprepared bool
}

// batch is a call to claim: a repeat if launch is set, and otherwise a new one.
type batch struct {
	nodeType string
	nodes    []*apiv1.Node
	launch   *apiv1.LaunchCall
	file     *config.File
}

type launchDecision struct {
	batches []batch
	// open has the ids of the calls that still have instances in REQUESTED.
	open map[string]bool
	// unrepeatable has the types with a call whose launch settings are no longer known.
	unrepeatable []string
}

// backlog is one type's share of a snapshot.
type backlog struct {
	queued   []*apiv1.Node
	calls    map[string][]*apiv1.Node
	running  int
	launched int // within the last round, and not yet joined
	onTheWay int // at any time
}

// decideLaunches picks the calls to claim now. It is pure, and the time comes with the snapshot.
func decideLaunches(snap *apiv1.Snapshot, in launchInput) launchDecision {
	d := launchDecision{open: map[string]bool{}}
	busy, free := map[string]int{}, maxCalls
	for _, call := range in.own {
		if call.busy {
			busy[call.nodeType]++
			free--
		}
	}
	backlogs := backlogsOf(snap)
	for _, name := range slices.Sorted(maps.Keys(backlogs)) {
		for id := range backlogs[name].calls {
			d.open[id] = true
		}
		if !mayAct(snap) || snap.GetConfig().GetNodeTypes()[name] == nil {
			continue
		}
		batches, waiting := d.repeats(snap, name, backlogs[name], in)
		batches = batches[:max(0, min(len(batches), maxCallsPerType-busy[name]))]
		batches = append(batches, sends(snap, name, backlogs[name], in, maxCallsPerType-busy[name]-waiting)...)
		batches = batches[:max(0, min(len(batches), free))]
		free -= len(batches)
		d.batches = append(d.batches, batches...)
	}
	return d
}

// backlogsOf has an entry for each type with instances in QUEUED or REQUESTED.
func backlogsOf(snap *apiv1.Snapshot) map[string]*backlog {
	backlogs := map[string]*backlog{}
	for _, n := range snap.GetNodes() {
		if n.GetState() != apiv1.Node_QUEUED && n.GetState() != apiv1.Node_REQUESTED {
			continue
		}
		b := backlogs[n.GetNodeType()]
		if b == nil {
			b = &backlog{calls: map[string][]*apiv1.Node{}}
			backlogs[n.GetNodeType()] = b
		}
		if n.GetState() == apiv1.Node_QUEUED {
			b.queued = append(b.queued, n)
		} else if id := n.GetInstance().GetLaunch().GetId(); id != "" {
			b.calls[id] = append(b.calls[id], n)
		}
	}
	if len(backlogs) > 0 {
		countForUpscaling(snap, backlogs)
	}
	return backlogs
}

func countForUpscaling(snap *apiv1.Snapshot, backlogs map[string]*backlog) {
	roundBegan := snap.GetTime().AsTime().Add(-upscalingRound)
	for _, n := range snap.GetNodes() {
		b := backlogs[n.GetNodeType()]
		if b == nil || n.GetHead() {
			continue
		}
		switch n.GetState() {
		case apiv1.Node_RUNNING:
			b.running++
		case apiv1.Node_REQUESTED, apiv1.Node_ALLOCATED, apiv1.Node_INSTALLING:
			if n.GetInstance().GetLaunch().GetAttemptedAt().AsTime().After(roundBegan) {
				b.launched++
			}
			if n.GetInstance().GetLaunch() != nil {
				b.onTheWay++
			}
		default:
		}
	}
}

// repeats returns a type's calls that are due again, and counts those that wait for an answer, due or not.
func (d *launchDecision) repeats(snap *apiv1.Snapshot, name string, b *backlog, in launchInput) (due []batch, waiting int) {
	now := snap.GetTime().AsTime()
	for _, id := range slices.Sorted(maps.Keys(b.calls)) {
		own, launch := in.own[id], b.calls[id][0].GetInstance().GetLaunch()
		file := cmp.Or(own.file, in.file)
		if own.busy {
			continue
		}
		if !hasSettings(file, name, launch.GetLaunchDigest()) && (!in.keyless || file == nil) {
			d.unrepeatable = append(d.unrepeatable, name)
			continue
		}
		if !own.accepted {
			waiting++
		}
		notBefore := launch.GetAttemptedAt().AsTime().Add(backoff(int(launch.GetAttempt())))
		if own.attempt != launch.GetAttempt() {
			notBefore = notBefore.Add(strangerGrace)
		}
		if !now.Before(notBefore) && !now.Before(own.notBefore) {
			due = append(due, batch{nodeType: name, nodes: b.calls[id], launch: launch, file: file})
		}
	}
	return due, waiting
}

// hasSettings says whether file launches the type with the settings that have this digest.
func hasSettings(file *config.File, nodeType, digest string) bool {
	if file == nil {
		return false
	}
	t := file.Config.GetNodeTypes()[nodeType]
	return t != nil && t.GetLaunchDigest() == digest
}

// sends cuts a type's queue, oldest first, into at most so many batches of whole groups.
func sends(snap *apiv1.Snapshot, name string, b *backlog, in launchInput, slots int) []batch {
	nodeType := snap.GetConfig().GetNodeTypes()[name]
	if len(b.queued) == 0 || slots <= 0 || in.unprepared || !hasSettings(in.file, name, nodeType.GetLaunchDigest()) {
		return nil
	}
	room := upscalingLimit(snap.GetConfig(), b.running) - b.launched
	if policy.OnTrial(snap.GetTypeStates()[name]) {
		room = 1 - b.onTheWay
	}
	var batches []batch
	for _, group := range groupsOf(b.queued, int(max(1, nodeType.GetGroupSize()))) {
		if room <= 0 {
			break
		}
		room -= len(group) // a group may overshoot, or one larger than the limit would never start
		if len(batches) == 0 || len(batches[len(batches)-1].nodes)+len(group) > in.maxBatch {
			if len(batches) == slots {
				break
			}
			batches = append(batches, batch{nodeType: name, file: in.file})
		}
		last := &batches[len(batches)-1]
		last.nodes = append(last.nodes, group...)
	}
	return batches
}

// upscalingLimit is how many launches of a type a round may have.
func upscalingLimit(cfg *apiv1.Config, running int) int {
	if cfg.UpscalingSpeed == nil {
		return math.MaxInt32
	}
	const roundingError = 1e-9 // 0.1 x 30 is 3, not just over
	limit := math.Ceil(cfg.GetUpscalingSpeed()*float64(max(1, running)) - roundingError)
	return int(max(1, min(limit, math.MaxInt32)))
}

// groupsOf orders a queue and cuts it into the units that start together.
func groupsOf(queued []*apiv1.Node, size int) [][]*apiv1.Node {
	slices.SortStableFunc(queued, func(a, b *apiv1.Node) int {
		return cmp.Or(
			cmp.Compare(a.GetInstance().GetDecisionTick(), b.GetInstance().GetDecisionTick()),
			cmp.Compare(a.GetGroup(), b.GetGroup()),
		)
	})
	var groups [][]*apiv1.Node
	for len(queued) > 0 {
		n := 1
		for n < min(size, len(queued)) && queued[n].GetGroup() == queued[0].GetGroup() {
			n++
		}
		groups, queued = append(groups, queued[:n]), queued[n:]
	}
	return groups
}
