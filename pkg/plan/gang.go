package plan

import (
	"encoding/binary"
	"fmt"
	"maps"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/plan/internal/pack"
	"github.com/tickscale/tickscale/pkg/resources"
)

// gang is a gang of the snapshot. Its strategy becomes a matter of shapes: a STRICT_PACK gang is one piece of several
// parts, and each bundle of a STRICT_SPREAD gang needs a made-up resource of which every node has 1.
type gang struct {
	*apiv1.Gang
	index   int
	bundles []*ask
	tag     string // that made-up resource
	invalid error
	wants   []want
	key     string // the same for gangs that fit in the same places
}

func (g *gang) packsStrictly() bool { return g != nil && g.GetStrategy() == apiv1.Gang_STRICT_PACK }

func (w *workload) addGangs(gangs []*apiv1.Gang) {
	var namesakes map[string]int
	for i, message := range gangs {
		g, first := &gang{Gang: message, index: i}, len(w.asks)
		w.addAsks(rankGang, g, message.GetBundles())
		if g.bundles = w.asks[first:len(w.asks):len(w.asks)]; len(g.bundles) == 0 {
			continue
		}
		for _, a := range g.bundles {
			if a.invalid != nil && g.invalid == nil {
				g.invalid = fmt.Errorf("bundle %d: %w", a.index, a.invalid)
			}
		}
		if g.GetStrategy() == apiv1.Gang_STRICT_SPREAD {
			if namesakes == nil {
				namesakes = map[string]int{}
			}
			g.tag = fmt.Sprintf("node:__internal_implicit_resource_\x00%s\x00%d", g.GetId(), namesakes[g.GetId()])
			namesakes[g.GetId()]++
		}
		w.gangs = append(w.gangs, g)
	}
}

func (w *workload) mergeGang(g *gang) {
	if g.invalid != nil {
		return
	}
	var key []byte
	parts := make([]pack.Part, len(g.bundles))
	for i, a := range g.bundles {
		parts[i] = pack.Part{ID: i, Need: w.space.Need(a.GetResources()), Count: a.count}
		key = binary.AppendVarint(a.selector.AppendKey(parts[i].Need.AppendKey(key)), a.count)
	}
	g.key = string(append(key, byte(g.GetStrategy())))
	if g.packsStrictly() {
		w.key = append(append(w.key[:0], byte(ranks)), g.key...)
		s := w.shapeOfKey(g.bundles[0], 1)
		s.needs, g.wants = parts, []want{{s, 1}}
		return
	}
	for i, a := range g.bundles {
		need := parts[i].Need
		if g.tag != "" {
			tagged := map[string]float64{g.tag: 1}
			maps.Copy(tagged, a.GetResources())
			need = w.space.Need(tagged)
		}
		w.merge(a, a.count, need)
		g.wants = append(g.wants, want{a.shape, a.count})
	}
	g.wants = merged(g.wants)
	if g.tag != "" {
		if w.spreadByID == nil {
			w.spreadByID = map[string][]*gang{}
		}
		w.spreadByID[g.GetId()] = append(w.spreadByID[g.GetId()], g)
	}
}

// excludeSpreadGangs takes from a node's room the made-up resource of each STRICT_SPREAD gang that is already there.
func (w *workload) excludeSpreadGangs(room *resources.Room, ids []string) {
	for _, id := range ids {
		for _, g := range w.spreadByID[id] {
			room.Take(w.space.Need(map[string]float64{g.tag: 1}), 1)
			g.key = g.tag
		}
	}
}

// deviceShare is how much of all devices one piece needs.
func deviceShare(a *ask) (share resources.Amount) {
	for name, quantity := range a.GetResources() {
		if resources.IsDevice(name) {
			share = max(share, resources.FromFloat(quantity))
		}
	}
	return share
}
