package view

// noteTopology says so when a group must keep to a topology, of which the planner knows nothing.
// The group still buys its nodes: they serve it whenever its node types lie within one domain.
func (r *Reading) noteTopology(gang *Gang) {
	choices := gang.request.GetBundleSelectors()
	if len(choices) == 0 || choices[0].GetLocalityRequirement() == nil {
		return
	}
	r.setAside("the topology of the placement group %.80q, on the label %.64q, is not planned for, so the group may wait "+
		"beside nodes of other domains: give its bundles a selector for a node type that lies within one domain",
		gang.id, choices[0].GetLocalityRequirement().GetLocalityConstraint().GetLabelName())
}
