package record

import (
	"fmt"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/durationpb"

	configfile "github.com/tickscale/tickscale/internal/config"
	"github.com/tickscale/tickscale/internal/render"
	"github.com/tickscale/tickscale/internal/shallow"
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
			own := append(fieldChanges(name+" ", withoutQuotes(was, is).ProtoReflect(), withoutQuotes(is, was).ProtoReflect()), offeringChanges(name, was, is)...)
			if len(own) == 0 {
				continue
			}
			changes = append(changes, own...)
		}
		types = append(types, name)
	}
	return changes, types
}

// withoutQuotes leaves out of a type what moves with the market: its offerings, and a price that the provider gave
// both to it and to its other version.
func withoutQuotes(nodeType, other *apiv1.NodeType) *apiv1.NodeType {
	nodeType = shallow.Copy(nodeType)
	nodeType.Offerings = nil
	if source := configfile.PriceSource(nodeType); source != configfile.PriceFromConfig && source == configfile.PriceSource(other) {
		nodeType.PricePerHour = nil
	}
	return nodeType
}

// offeringChanges names the offerings that have come or gone.
func offeringChanges(name string, was, is *apiv1.NodeType) (changes []string) {
	tell := func(verb string, these, but map[string]*apiv1.Offering) {
		names := slices.DeleteFunc(slices.Sorted(maps.Keys(these)), func(offering string) bool { return but[offering] != nil })
		if len(names) > 0 {
			changes = append(changes, fmt.Sprintf("%s %s %s (%s)", name, verb, render.Plural(len(names), "offering"), render.List(names, 3)))
		}
	}
	tell("gained", is.GetOfferings(), was.GetOfferings())
	tell("lost", was.GetOfferings(), is.GetOfferings())
	return changes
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
