package store

import (
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	internalv1 "github.com/tickscale/tickscale/internal/api/v1"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// Contents is a ledger in memory that takes changes. The zero value is empty.
type Contents struct {
	meta      *internalv1.Meta
	config    *apiv1.Config
	instances map[string]*apiv1.Node
}

// Apply takes in a copy of a change.
func (c *Contents) Apply(change *internalv1.Change) {
	if change.GetMeta() != nil {
		c.meta = proto.CloneOf(change.GetMeta())
	}
	if change.GetConfig() != nil {
		c.config = proto.CloneOf(change.GetConfig())
	}
	if c.instances == nil {
		c.instances = map[string]*apiv1.Node{}
	}
	for _, id := range change.GetDelete() {
		delete(c.instances, id)
	}
	for _, node := range change.GetPut() {
		c.instances[node.GetId()] = proto.CloneOf(node)
	}
}

// AsChange returns the change that builds these contents from nothing. It shares their memory.
func (c *Contents) AsChange() *internalv1.Change {
	change := &internalv1.Change{Meta: c.meta, Config: c.config}
	for _, id := range slices.Sorted(maps.Keys(c.instances)) {
		change.Put = append(change.Put, c.instances[id])
	}
	return change
}

// Ledger returns a copy of the contents, with the instances sorted by id.
func (c *Contents) Ledger() *internalv1.Ledger {
	all := proto.CloneOf(c.AsChange())
	return &internalv1.Ledger{Meta: all.GetMeta(), Config: all.GetConfig(), Instances: all.GetPut()}
}
