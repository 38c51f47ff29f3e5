package statemanager

import (
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/fieldmaskpb"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// diff returns what turns one snapshot into a later one of the same term, in which unchanged parts are shared.
func diff(from, to *apiv1.Snapshot) *apiv1.Delta {
	delta := &apiv1.Delta{BaseTick: from.GetTick(), Replaced: &fieldmaskpb.FieldMask{}, Values: &apiv1.Snapshot{}}
	before, after, values := from.ProtoReflect(), to.ProtoReflect(), delta.Values.ProtoReflect()
	fields := after.Descriptor().Fields()
	for i := range fields.Len() {
		field := fields.Get(i)
		if field.Name() == "nodes" || sameField(field, before, after) {
			continue
		}
		delta.Replaced.Paths = append(delta.Replaced.Paths, string(field.Name()))
		if after.Has(field) {
			values.Set(field, after.Get(field))
		}
	}
	delta.ChangedNodes, delta.RemovedNodeIds = diffNodes(from.GetNodes(), to.GetNodes())
	return delta
}

// sameField leans on proto.Equal, which is quick for shared messages.
func sameField(field protoreflect.FieldDescriptor, a, b protoreflect.Message) bool {
	if a.Has(field) != b.Has(field) {
		return false
	}
	x, y := a.Get(field), b.Get(field)
	switch {
	case !a.Has(field):
		return true
	case field.IsMap() || field.Message() == nil:
		return x.Equal(y)
	case !field.IsList():
		return proto.Equal(x.Message().Interface(), y.Message().Interface())
	case x.List().Len() != y.List().Len():
		return false
	}
	for i := range x.List().Len() {
		if !proto.Equal(x.List().Get(i).Message().Interface(), y.List().Get(i).Message().Interface()) {
			return false
		}
	}
	return true
}

func diffNodes(from, to []*apiv1.Node) (changed []*apiv1.Node, removed []string) {
	for _, node := range to {
		if len(from) > 0 && from[0] == node {
			from = from[1:]
			continue
		}
		for len(from) > 0 && from[0].GetId() < node.GetId() {
			removed, from = append(removed, from[0].GetId()), from[1:]
		}
		if len(from) == 0 || from[0] != node {
			changed = append(changed, node)
		}
		if len(from) > 0 && from[0].GetId() == node.GetId() {
			from = from[1:]
		}
	}
	for _, node := range from {
		removed = append(removed, node.GetId())
	}
	return changed, removed
}
