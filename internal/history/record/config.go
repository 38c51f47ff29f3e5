package record

import (
	"fmt"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/durationpb"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// configChanges lists how two configs differ, and the node types in which they do.
func configChanges(old, config *apiv1.Config) (changes, types []string) {
	changes = fieldChanges("", old.ProtoReflect(), config.ProtoReflect())
	all := maps.Clone(old.GetNodeTypes())
	if all == nil {
		all = map[string]*apiv1.NodeType{}
	}
	maps.Copy(all, config.GetNodeTypes())
	for _, name := range slices.Sorted(maps.Keys(all)) {
		switch was, is := old.GetNodeTypes()[name], config.GetNodeTypes()[name]; {
		case was == nil:
			changes = append(changes, name+" was added")
		case is == nil:
			changes = append(changes, name+" was removed")
		case proto.Equal(was, is):
			continue
		default:
			changes = append(changes, fieldChanges(name+" ", was.ProtoReflect(), is.ProtoReflect())...)
		}
		types = append(types, name)
	}
	return changes, types
}

// fieldChanges goes by reflection, so that a new setting is told without a word here.
func fieldChanges(prefix string, old, now protoreflect.Message) (changes []string) {
	fields := now.Descriptor().Fields()
	for i := range fields.Len() {
		field := fields.Get(i)
		name := prefix + string(field.Name())
		switch {
		case field.Name() == "node_types", old.Has(field) == now.Has(field) && old.Get(field).Equal(now.Get(field)):
		case field.IsList() || field.IsMap() || field.Name() == "launch_digest":
			changes = append(changes, name+" changed")
		case field.Message() != nil && field.Message().FullName() != "google.protobuf.Duration":
			changes = append(changes, fieldChanges(name+".", old.Get(field).Message(), now.Get(field).Message())...)
		default:
			changes = append(changes, fmt.Sprintf("%s from %s to %s", name, describeField(old, field), describeField(now, field)))
		}
	}
	return changes
}

func describeField(message protoreflect.Message, field protoreflect.FieldDescriptor) string {
	value := message.Get(field)
	if !message.Has(field) {
		return "unset"
	}
	if field.Enum() != nil {
		if known := field.Enum().Values().ByNumber(value.Enum()); known != nil {
			return string(known.Name())
		}
	}
	if field.Message() != nil {
		if span, ok := value.Message().Interface().(*durationpb.Duration); ok {
			return span.AsDuration().String()
		}
	}
	return value.String()
}
