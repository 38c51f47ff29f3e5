package catalog

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/tickscale/tickscale/internal/config"
	"github.com/tickscale/tickscale/internal/policy"
	"github.com/tickscale/tickscale/internal/render"
	"github.com/tickscale/tickscale/internal/shallow"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

const letProviderQuote = "let the provider quote its prices (docs/offerings.md)"

// ec2GPUs matches the instance types of EC2's families with GPUs.
var ec2GPUs = regexp.MustCompile(`^(g|gr|p)[0-9]`)

// GuessWarnings warns of each decision that rests on a guessed price. They are not among File.Warnings, since a
// provider may yet quote the prices: ask once the config is complete.
func GuessWarnings(f *config.File) (warnings []config.Warning) {
	const mostNames = 5
	family := func(nodeType string) string { // on EC2, all the sizes of a family have the same accelerator
		name, _, _ := strings.Cut(f.InstanceType(nodeType), ".")
		return name
	}
	for _, guess := range policy.Guesses(withImpliedGPUs(f), family) {
		decides := fmt.Sprintf("is held against %s max_price_per_hour", guess.Limit)
		if guess.Limit == "" {
			decides = fmt.Sprintf("chooses between the %ss of %s, as if all cost the same", guess.Device, render.List(guess.Models, mostNames))
		}
		warning := config.Warning{Message: fmt.Sprintf("the price of %s is a guess, and %s: %s", render.List(guess.Types, mostNames), decides, priceAdvice(f, guess))}
		if launch := f.Launch[guess.Types[0]]; launch != nil {
			warning.Line = launch.Line
		}
		warnings = append(warnings, warning)
	}
	return warnings
}

// GuessedOut ends a sentence about a node type whose filter drops offerings for a guessed price, or is empty. The config
// does not keep those, so GuessWarnings cannot tell of them.
func GuessedOut(nodeType *apiv1.NodeType, listed map[string]*apiv1.Offering) string {
	dropped := slices.DeleteFunc(slices.Sorted(maps.Keys(listed)), func(name string) bool { return !policy.RuledOutByGuess(nodeType, listed[name]) })
	if len(dropped) == 0 {
		return ""
	}
	return fmt.Sprintf("goes without %s, since a guessed price is over its offerings' max_price_per_hour: %s", render.List(dropped, 3), letProviderQuote)
}

// withImpliedGPUs gives a GPU to each type that leaves its GPUs to EC2, so that an offline check sees the choice between
// them. Once EC2 has been asked, every type has a price, and its resources are the truth.
func withImpliedGPUs(f *config.File) *apiv1.Config {
	implied := shallow.Copy(f.Config)
	implied.NodeTypes = maps.Clone(f.Config.GetNodeTypes())
	asked := true
	for name, nodeType := range f.Config.GetNodeTypes() {
		asked = asked && (nodeType.PricePerHour != nil || policy.MaxWorkers(f.Config, name) == 0)
		if _, written := nodeType.GetResources()["GPU"]; !written && !policy.HasOfferings(nodeType) && ec2GPUs.MatchString(f.InstanceType(name)) {
			nodeType = shallow.Copy(nodeType)
			resources := map[string]float64{"GPU": 1}
			maps.Copy(resources, nodeType.GetResources())
			nodeType.Resources, implied.NodeTypes[name] = resources, nodeType
		}
	}
	if asked || f.Provider.Type != config.ProviderAWS {
		return f.Config
	}
	return implied
}

// WithGuessWarnings returns a copy of the file that has its GuessWarnings too.
func WithGuessWarnings(f *config.File) *config.File {
	warned := new(*f)
	warned.Warnings = slices.Concat(f.Warnings, GuessWarnings(f))
	return warned
}

func priceAdvice(f *config.File, guess policy.Guess) string {
	const write = "write price_per_hour for each type"
	switch nodeType := f.Config.GetNodeTypes()[guess.Types[0]]; {
	case policy.HasOfferings(nodeType):
		return letProviderQuote
	case nodeType.PricePerHour == nil && (f.Provider.Catalog != "" || nodeType.GetAccepts() != nil):
		return write + ", or use the provider's with `tickscale offerings --save` and --offerings"
	case guess.Limit == "":
		return write + ", or rank them by priority"
	default:
		return write
	}
}
