package census

import (
	"cmp"
	"encoding/hex"
	"hash/crc32"
	"strconv"
	"strings"
	"time"

	"github.com/tickscale/tickscale/internal/api/ray"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/services/raybridge/internal/view"
)

// groupRetry is how soon a group is asked for again whose row does not match the nodes that list it.
const groupRetry = 2 * time.Second

var strategies = map[int32]apiv1.Gang_Strategy{0: apiv1.Gang_PACK, 1: apiv1.Gang_SPREAD, 2: apiv1.Gang_STRICT_PACK, 3: apiv1.Gang_STRICT_SPREAD}

type group struct {
	job, name, namespace string
	deployment           string // if Serve made it for one replica
	strategy             apiv1.Gang_Strategy
	placedAt             time.Time
	bundles              map[string][]bundle // by node
	layout               layout              // as the nodes had it when the row was asked for
	askedAt              time.Time
}

type bundle struct {
	index     int
	resources map[string]float64
	selector  map[string]string
}

// layout tells where a group is, closely enough to notice a change. The GCS publishes none.
type layout struct {
	nodes   uint32 // the sum of their ids' checksums
	waiting bool
}

func checksum(node string) uint32 { return crc32.ChecksumIEEE([]byte(node)) }

// DueGroup is a group to ask the GCS for.
type DueGroup struct {
	ID     []byte
	layout layout
	at     time.Time
}

// DueGroups returns groups that are new or have changed, and forgets those that are gone.
func (c *Census) DueGroups(r *view.Reading, most int) (due []DueGroup) {
	layouts := map[string]layout{}
	for _, n := range r.Nodes {
		for _, id := range n.Reported.GetGangs() {
			layouts[id] = layout{nodes: layouts[id].nodes + checksum(n.ID())}
		}
	}
	for _, gang := range r.Gangs {
		layouts[gang.ID()] = layout{layouts[gang.ID()].nodes, true}
	}
	for id := range c.groups {
		if _, exists := layouts[id]; !exists {
			delete(c.groups, id)
		}
	}
	for id, now := range layouts {
		if g := c.groups[id]; len(due) == most || g != nil && g.layout == now && (g.matches() || r.At.Sub(g.askedAt) < groupRetry) {
			continue
		}
		if raw, err := hex.DecodeString(id); err == nil {
			due = append(due, DueGroup{raw, now, r.At})
		}
	}
	return due
}

func (g *group) matches() bool {
	var nodes uint32
	for id := range g.bundles {
		nodes += checksum(id)
	}
	return nodes == g.layout.nodes
}

// TakeGroup takes a group's row, which is nil if the GCS lacks it.
func (c *Census) TakeGroup(asked DueGroup, row *ray.PlacementGroupTableData) {
	const shortID = 6
	id := hex.EncodeToString(asked.ID)
	g := &group{
		job: idOf(row.GetCreatorJobId()), namespace: name(row.GetRayNamespace()), strategy: strategies[row.GetStrategy()],
		name:     cmp.Or(name(row.GetName()), "group "+id[:min(len(id), shortID)]),
		placedAt: time.UnixMilli(row.GetPlacementGroupFinalBundlePlacementTimestampMs()),
		bundles:  map[string][]bundle{}, layout: asked.layout, askedAt: asked.at,
	}
	if replica, isServes := strings.CutPrefix(g.name, replicaName); isServes && strings.Count(replica, "#") >= 2 {
		g.deployment = strings.Replace(replica[:strings.LastIndexByte(replica, '#')], "#", ":", 1)
		g.name = g.deployment
	}
	for i, b := range row.GetBundles() {
		if node := idOf(b.GetNodeId()); node != "" {
			amounts, selector := needsOf(b.GetUnitResources(), b.GetLabelSelector())
			g.bundles[node] = append(g.bundles[node], bundle{i, amounts, selector})
		}
	}
	c.groups[id] = g
	for node := range g.bundles {
		c.touch(node)
	}
}

// bundlesOn describes a group's bundles on one node.
func (c *Census) bundlesOn(node, id string) (pieces []*apiv1.Work) {
	g := c.groups[id]
	if g == nil {
		return nil
	}
	j, kind := c.jobOf(g.job), apiv1.Work_BUNDLE
	if g.deployment != "" {
		kind = apiv1.Work_REPLICA
	}
	for _, b := range g.bundles[node] {
		pieces = append(pieces, &apiv1.Work{
			Id: id + "/" + strconv.Itoa(b.index), Kind: kind, Name: g.name, Owner: j.ownerIn(g.namespace), Gang: id, GangStrategy: g.strategy,
			Pool: g.deployment, Movable: j.moves(g.deployment != ""), Resources: b.resources, Selector: b.selector, StartedAt: stamp(g.placedAt),
		})
	}
	return pieces
}
