package statemanager

import (
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/fieldmaskpb"

	"github.com/tickscale/tickscale/internal/shallow"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// diff returns what turns one snapshot into a later one of the same term, in which unchanged parts are shared.
func diff(from, to *apiv1.Snapshot) *apiv1.Delta {
	delta := &apiv1.Delta{BaseTick: from.GetTick(), Replaced: &fieldmaskpb.FieldMask{}, Values: &apiv1.Snapshot{}}
	after, values := to.ProtoReflect(), delta.Values.ProtoReflect()
	fields := after.Descriptor().Fields()
	for i := range fields.Len() {
		field := fields.Get(i)
		if field.Name() == "nodes" || sameField(field, from, to) {
			continue
		}
		delta.Replaced.Paths = append(delta.Replaced.Paths, string(field.Name()))
		if after.Has(field) {
			values.Set(field, after.Get(field))
		}
	}
	diffNodes(delta, from.GetNodes(), to.GetNodes())
	return delta
}

// sameField leans on proto.Equal, which is quick for shared messages.
func sameField(field protoreflect.FieldDescriptor, from, to *apiv1.Snapshot) bool {
	switch field.Name() { // reflection on a map allocates for each entry
	case "availability":
		return maps.Equal(from.GetAvailability(), to.GetAvailability())
	case "type_states":
		return maps.EqualFunc(from.GetTypeStates(), to.GetTypeStates(), func(a, b *apiv1.TypeState) bool { return proto.Equal(a, b) })
	}
	a, b := from.ProtoReflect(), to.ProtoReflect()
	if inA, inB := a.Has(field), b.Has(field); !inA || !inB {
		return inA == inB
	}
	x, y := a.Get(field), b.Get(field)
	switch {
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

func diffNodes(delta *apiv1.Delta, from, to []*apiv1.Node) {
	for _, node := range to {
		var old *apiv1.Node
		for len(from) > 0 && from[0] != node && from[0].GetId() < node.GetId() {
			delta.RemovedNodeIds, from = append(delta.RemovedNodeIds, from[0].GetId()), from[1:]
		}
		if len(from) > 0 && (from[0] == node || from[0].GetId() == node.GetId()) {
			old, from = from[0], from[1:]
		}
		if old == node {
			continue
		}
		if len(node.GetWork()) > 0 && slices.Equal(old.GetWork(), node.GetWork()) {
			node = shallow.Copy(node)
			node.Work, delta.SameWorkNodeIds = nil, append(delta.SameWorkNodeIds, node.GetId())
		}
		delta.ChangedNodes = append(delta.ChangedNodes, node)
	}
	for _, node := range from {
		delta.RemovedNodeIds = append(delta.RemovedNodeIds, node.GetId())
	}
}
