package core

import (
	"github.com/tickscale/tickscale/internal/core/reports"
	"github.com/tickscale/tickscale/internal/policy"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// A pool, or a stopped machine that is started again, gives a new launch an old machine id. The launch key decides
// whose machine it is.

// takeOver ends the record of a machine's last owner, so that a new launch can have the machine. It refuses while the
// owner may hold work.
func (c *Core) takeOver(owner, next *instance) bool {
	if policy.Down(owner.State()) {
		c.move(owner, policy.Vanish)
	}
	if policy.Exists(owner.State()) {
		return false
	}
	next.FormerNode, owner.Node = owner.Node, nil
	return true
}

// predatesLaunch says whether a node is left from an earlier life of an instance's machine.
func predatesLaunch(n *reports.Node, in *instance) bool {
	ours := policy.Booting(in.State()) && !in.Adopted()
	return n == in.FormerNode || ours && !n.Alive() && n.Appeared().Before(in.CreatedAt())
}

// listedForAnother says whether a list shows a known machine under the key of another launch than its instance's.
func listedForAnother(m *apiv1.Machine, in *instance) bool {
	return m.GetKey() != "" && in.Info().GetLaunch() != nil && m.GetKey() != policy.KeyOf(in.Info())
}
