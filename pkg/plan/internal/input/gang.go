package input

import (
	"encoding/binary"
	"fmt"
	"maps"
	"time"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/plan/internal/pack"
	"github.com/tickscale/tickscale/pkg/resources"
)

// GangHold is how long a gang that waits for a resting type keeps the idle nodes that it would use.
const GangHold = 15 * time.Minute

// Gang is a gang of the snapshot. Its strategy becomes a matter of shapes: a STRICT_PACK gang is one piece of several
// parts, and each bundle of a STRICT_SPREAD gang needs a made-up resource of which every node has 1.
type Gang struct {
	*apiv1.Gang
	Index    int        // in the snapshot
	Requests []*Request // its bundles; never empty
	Pieces   []Pieces
	Invalid  error
	// Key is the same for gangs that fit in the same places.
	Key string
	// AwaitsRetry means that nothing may be launched for it yet.
	AwaitsRetry bool
	// HoldLapsed means that it has waited for a resting type for longer than GangHold.
	HoldLapsed bool

	tag string // the made-up resource
}

// PacksStrictly says whether all the bundles must share one node. It is false for nil.
func (g *Gang) PacksStrictly() bool { return g != nil && g.GetStrategy() == apiv1.Gang_STRICT_PACK }

// isPart says whether it is those bundles of a running gang that one node holds.
func (g *Gang) isPart() bool { return g.GetId() != "" && g.Requests[0].GetReplaces() != "" }

// standAlone gives it a Key of its own, since where it fits depends on more than its bundles.
func (g *Gang) standAlone() { g.Key = fmt.Sprint(g.tag, "\x00", g.Index) }

func (w *Workload) addGangs(snapshot *apiv1.Snapshot) {
	var namesakes map[string]int
	for i, message := range snapshot.GetGangs() {
		g, first := &Gang{Gang: message, Index: i}, len(w.Requests)
		w.addRequests(RankGang, g, message.GetBundles())
		if g.Requests = w.Requests[first:len(w.Requests):len(w.Requests)]; len(g.Requests) == 0 {
			continue
		}
		for _, a := range g.Requests {
			if a.Invalid != nil && g.Invalid == nil {
				g.Invalid = fmt.Errorf("bundle %d: %w", a.Index, a.Invalid)
			}
		}
		if now := snapshot.GetTime(); now != nil {
			retry, since := g.GetRetryAt(), g.GetUnavailableSince()
			g.AwaitsRetry = retry != nil && !now.AsTime().After(retry.AsTime())
			g.HoldLapsed = since != nil && now.AsTime().Sub(since.AsTime()) > GangHold
		}
		if g.GetStrategy() == apiv1.Gang_STRICT_SPREAD {
			if namesakes == nil {
				namesakes = map[string]int{}
			}
			serial := -1 // the parts of one gang, from several nodes that are being emptied, keep apart from each other
			if !g.isPart() {
				serial = namesakes[g.GetId()]
				namesakes[g.GetId()]++
			}
			g.tag = fmt.Sprintf("node:__internal_implicit_resource_\x00%s\x00%d", g.GetId(), serial)
		}
		w.Gangs = append(w.Gangs, g)
	}
}

func (w *Workload) mergeGang(g *Gang) {
	if g.Invalid != nil {
		return
	}
	var key []byte
	parts := make([]pack.Part, len(g.Requests))
	for i, a := range g.Requests {
		parts[i] = pack.Part{ID: i, Need: w.space.Need(a.GetResources()), Count: a.Wanted}
		key = binary.AppendVarint(a.Conditions.AppendKey(parts[i].Need.AppendKey(key)), a.Wanted)
	}
	g.Key = string(append(key, byte(g.GetStrategy())))
	if g.PacksStrictly() {
		w.key = append(append(w.key[:0], byte(Ranks)), g.Key...)
		s := w.shapeOfKey(g.Requests[0], 1)
		s.Parts, g.Pieces = parts, []Pieces{{s, 1}}
		return
	}
	for i, a := range g.Requests {
		need := parts[i].Need
		if g.tag != "" {
			tagged := map[string]float64{g.tag: 1}
			maps.Copy(tagged, a.GetResources())
			need = w.space.Need(tagged)
		}
		w.merge(a, a.Wanted, need)
		g.Pieces = append(g.Pieces, Pieces{a.Shape, a.Wanted})
	}
	g.Pieces = Merged(g.Pieces)
	if g.tag != "" {
		if g.isPart() {
			g.standAlone()
		}
		if w.spreadByID == nil {
			w.spreadByID = map[string][]*Gang{}
		}
		w.spreadByID[g.GetId()] = append(w.spreadByID[g.GetId()], g)
	}
}

// excludeSpreadGangs takes from a node's room the made-up resource of each STRICT_SPREAD gang that is already there.
func (w *Workload) excludeSpreadGangs(room *resources.Room, ids []string) {
	for _, id := range ids {
		for _, g := range w.spreadByID[id] {
			room.Take(w.space.Need(map[string]float64{g.tag: 1}), 1)
			g.standAlone()
		}
	}
}

// deviceShare is how much of all devices one piece needs.
func deviceShare(a *Request) (share resources.Amount) {
	for name, quantity := range a.GetResources() {
		if resources.IsDevice(name) {
			share = max(share, resources.FromFloat(quantity))
		}
	}
	return share
}
