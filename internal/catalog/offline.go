package catalog

import (
	"fmt"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	internalv1 "github.com/tickscale/tickscale/internal/api/v1"
	"github.com/tickscale/tickscale/internal/config"
	"github.com/tickscale/tickscale/internal/policy"
	"github.com/tickscale/tickscale/internal/render"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// LoadConfig reads a config for an offline command, and completes it from a file of offerings unless that path is "".
func LoadConfig(path, offerings string) (*config.File, error) {
	file, err := config.Load(path)
	if err != nil || offerings == "" {
		return file, err
	}
	saved, err := Load(offerings)
	if err != nil {
		return nil, err
	}
	return saved.Complete(file)
}

// Notes returns all that an offline command should say of a complete config: its warnings, those of its guessed
// prices, and which types lack their offerings.
func Notes(file *config.File) []string {
	notes := WithGuessWarnings(file).WarningLines()
	if names := AsWritten(file.Config); len(names) > 0 && !file.Completed {
		notes = append(notes, fmt.Sprintf("%s: the types with offerings (%s) are taken as written, since only the provider can list those: "+
			"run `tickscale offerings %s --save FILE`, and give --offerings FILE", file.Name, render.List(names, 5), file.Name))
	}
	return notes
}

// Complete returns a copy of a config with the saved sizes, prices and offerings, as the provider's Configure would.
// What the config says today outranks what was saved: a written price, and a narrower filter.
func (s *Saved) Complete(file *config.File) (*config.File, error) {
	names := slices.Sorted(maps.Keys(file.Config.GetNodeTypes()))
	if !slices.ContainsFunc(names, func(name string) bool { return s.content.GetNodeTypes()[name] != nil }) {
		return nil, fmt.Errorf("%s has none of the node types of %s: was it saved for another config?", s.name, file.Name)
	}
	done := new(*file)
	done.Config, done.Warnings, done.Completed = proto.CloneOf(file.Config), slices.Clone(file.Warnings), true
	const saveAgain = ": run `tickscale offerings --save` again"
	warn := func(line int, format string, args ...any) {
		done.Warnings = append(done.Warnings, config.Warning{Line: line, Message: fmt.Sprintf(format, args...)})
	}
	if place := placeOf(file); place != s.content.GetPlace() && place != "" {
		warn(file.Provider.Line, "%s was saved for %s, not for %s, so its offerings and prices may be wrong"+saveAgain, s.name, s.content.GetPlace(), place)
	}
	for _, name := range names {
		nodeType := done.Config.GetNodeTypes()[name]
		trouble := completeType(nodeType, s.content.GetNodeTypes()[name], settingsDigest(file, name))
		if trouble != "" && policy.MaxWorkers(done.Config, name) > 0 {
			warn(file.Launch[name].Line, "node type %s: %s %s"+saveAgain, name, s.name, trouble)
		}
		if !policy.HasOfferings(nodeType) {
			continue
		}
		if note := GuessedOut(nodeType, s.content.GetNodeTypes()[name].GetCompleted().GetOfferings()); note != "" {
			warn(file.Launch[name].Line, "node type %s %s", name, note)
		}
		if len(nodeType.GetOfferings()) == 0 {
			warn(file.Launch[name].Line, "node type %s is never launched, since it accepts none of the offerings in %s: widen its offerings", name, s.name)
		}
	}
	return done, nil
}

// completeType returns what is wrong with the saved type, as the end of a sentence about the file.
func completeType(nodeType *apiv1.NodeType, saved *internalv1.SavedType, digest string) (trouble string) {
	const asWritten = ", so the type is taken as written"
	switch {
	case saved == nil:
		return "lacks it" + asWritten
	case saved.GetSettingsDigest() != digest:
		return "was saved for another node_config, or other resources or labels" + asWritten
	}
	was, filter := saved.GetCompleted(), nodeType.GetAccepts()
	repriced := writtenPrice(was) != writtenPrice(nodeType)
	nodeType.Resources, nodeType.Labels, nodeType.AllOrNothing = was.GetResources(), was.GetLabels(), was.GetAllOrNothing()
	if nodeType.PricePerHour == nil && was.GetPriceSource() != config.PriceFromConfig {
		nodeType.PricePerHour, nodeType.PriceSource, nodeType.PriceGuessed = was.PricePerHour, was.GetPriceSource(), was.GetPriceGuessed()
	}
	switch {
	case filter == nil:
		return ""
	case !policy.HasOfferings(was):
		return "has no offerings for it, since the provider listed none" + asWritten
	case !canNarrow(was.GetAccepts(), filter):
		return "was saved for other instance_types or markets" + asWritten
	}
	if Stock(nodeType, was.GetOfferings()); !covers(was.GetAccepts(), filter) {
		return "was saved for a narrower choice of offerings, so some may be missing"
	}
	if repriced { // a provider may give the written price to the offerings that are as written
		return "was saved for another price_per_hour, so its prices may be wrong"
	}
	return ""
}

// writtenPrice is negative for a type whose price the config does not state.
func writtenPrice(nodeType *apiv1.NodeType) float64 {
	if nodeType.GetPriceSource() != config.PriceFromConfig {
		return -1
	}
	return nodeType.GetPricePerHour()
}
