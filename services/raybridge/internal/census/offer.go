package census

import (
	"github.com/tickscale/tickscale/internal/shallow"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// markDisruptive marks the movable pieces that should not be moved just to save money: a service's only replica,
// unless the hook starts its replacement first, and tasks and bundles, which go only when their machine is ended.
func (c *Census) markDisruptive(pieces []*apiv1.Work) []*apiv1.Work {
	for i, piece := range pieces {
		alone := piece.GetPool() != "" && !c.Hooked() && c.liveReplicas(piece.GetPool()) < 2
		if piece.GetMovable() && (alone || piece.GetKind() == apiv1.Work_TASK || piece.GetKind() == apiv1.Work_BUNDLE) {
			pieces[i] = shallow.Copy(piece)
			pieces[i].Disruptive = true
		}
	}
	return pieces
}

// liveReplicas counts no further than two.
func (c *Census) liveReplicas(pool string) (live int) {
	for a := range c.pools[pool] {
		if a.node != "" {
			if live++; live == 2 {
				break
			}
		}
	}
	return live
}

// touchIfAlone has a deployment's nodes reported again if a change may have left it one replica, or given it a second.
func (c *Census) touchIfAlone(pool string) {
	live := 0
	for a := range c.pools[pool] {
		if a.node != "" {
			if live++; live > 2 {
				return
			}
			c.touch(a.node)
		}
	}
}

// SetHook takes the id of the actor in which the Serve hook has been installed.
func (c *Census) SetHook(actor string) {
	if c.hook != actor {
		c.hook = actor
		c.touchAll()
	}
}

// Hooked says whether Serve sees drains, and so moves replicas itself.
func (c *Census) Hooked() bool { return c.actors[c.hook] != nil }

// HasPools says whether any deployment has a replica.
func (c *Census) HasPools() bool { return len(c.pools) > 0 }
