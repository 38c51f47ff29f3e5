package instancemanager

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/tickscale/tickscale/internal/config"
	"github.com/tickscale/tickscale/internal/policy"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/services/instancemanager/provider"
)

const (
	maxCalls = 16
	// maxCallsPerType keeps a type whose calls hang or are throttled from taking every slot.
	maxCallsPerType = 4
	defaultMaxBatch = 5000
	// otherCopyGrace lets whoever claimed an attempt finish or repeat it before anyone else steps in.
	otherCopyGrace = 2 * time.Second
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

// call returns the batch's call with an id, so many keys and some parameters.
func (b batch) call(id string, size int, parameters map[string]string) provider.Call {
	call, first := provider.NewCall(id, b.nodeType, size, parameters), b.nodes[0].GetInstance()
	call.Offering, call.AllOrNothing = first.GetOffering(), first.GetBatch() != ""
	return call
}

type launchDecision struct {
	batches []batch
	// open has the ids of the calls that still have instances in REQUESTED.
	open map[string]bool
	// unrepeatable has the types with a call whose launch settings are no longer known.
	unrepeatable []string
}

// openCalls has, by id, the instances that wait for each call of one type.
type openCalls map[string][]*apiv1.Node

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
	backlogs, sendable := backlogsOf(snap), policy.Sendable(snap)
	for _, name := range slices.Sorted(maps.Keys(backlogs)) {
		for id := range backlogs[name] {
			d.open[id] = true
		}
		if !mayAct(snap) || snap.GetConfig().GetNodeTypes()[name] == nil {
			continue
		}
		batches, waiting := d.repeats(snap, name, backlogs[name], in)
		batches = batches[:max(0, min(len(batches), maxCallsPerType-busy[name]))]
		batches = append(batches, sends(snap, name, sendable[name], in, maxCallsPerType-busy[name]-waiting)...)
		batches = batches[:max(0, min(len(batches), free))]
		free -= len(batches)
		d.batches = append(d.batches, batches...)
	}
	return d
}

// repeats returns a type's calls that are due again, and counts those that wait for an answer, due or not.
func (d *launchDecision) repeats(snap *apiv1.Snapshot, name string, calls openCalls, in launchInput) (due []batch, waiting int) {
	now := snap.GetTime().AsTime()
	for _, id := range slices.Sorted(maps.Keys(calls)) {
		own, launch := in.own[id], calls[id][0].GetInstance().GetLaunch()
		file := cmp.Or(own.file, in.file)
		if own.busy {
			continue
		}
		if !hasSettings(file, policy.OfferingOf(calls[id][0]), launch.GetLaunchDigest()) && (!in.keyless || file == nil) {
			d.unrepeatable = append(d.unrepeatable, name)
			continue
		}
		if !own.accepted {
			waiting++
		}
		notBefore := launch.GetAttemptedAt().AsTime().Add(backoff(int(launch.GetAttempt())))
		if own.attempt != launch.GetAttempt() {
			notBefore = notBefore.Add(otherCopyGrace)
		}
		if !now.Before(notBefore) && !now.Before(own.notBefore) {
			due = append(due, batch{nodeType: name, nodes: calls[id], launch: launch, file: file})
		}
	}
	return due, waiting
}

// hasSettings says whether file launches the offering with the settings that have this digest.
func hasSettings(file *config.File, offering policy.Offering, digest string) bool {
	return file != nil && offering.PricedBy(file.Config) && file.Config.GetNodeTypes()[offering.Type].GetLaunchDigest() == digest
}

// backlogsOf has an entry for each type with instances in QUEUED or REQUESTED.
func backlogsOf(snap *apiv1.Snapshot) map[string]openCalls {
	backlogs := map[string]openCalls{}
	for _, n := range snap.GetNodes() {
		if n.GetState() != policy.Queued && n.GetState() != policy.Requested {
			continue
		}
		if backlogs[n.GetNodeType()] == nil {
			backlogs[n.GetNodeType()] = openCalls{}
		}
		if id := n.GetInstance().GetLaunch().GetId(); id != "" {
			backlogs[n.GetNodeType()][id] = append(backlogs[n.GetNodeType()][id], n)
		}
	}
	return backlogs
}

// sends cuts the units that may be sent into at most so many batches.
func sends(snap *apiv1.Snapshot, name string, units [][]*apiv1.Node, in launchInput, slots int) (batches []batch) {
	if in.unprepared {
		return nil
	}
	for _, nodes := range policy.Calls(units, in.maxBatch) {
		if len(batches) < slots && hasSettings(in.file, policy.OfferingOf(nodes[0]), snap.GetConfig().GetNodeTypes()[name].GetLaunchDigest()) {
			batches = append(batches, batch{nodeType: name, nodes: nodes, file: in.file})
		}
	}
	return batches
}
