// Package catalog handles offerings that come from outside the process: from a remote provider, or from the file
// in which `tickscale offerings` saves them for the offline commands. It also lists them for that command, and
// warns of the prices that are still guesses.
package catalog

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/tickscale/tickscale/internal/policy"
	"github.com/tickscale/tickscale/internal/rpc/validate"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/resources"
)

// The limits of the API on a type's offerings.
const (
	maxOfferings = 5000
	maxName      = 200
)

// Check says what is wrong with an offering, or returns nil.
func Check(name string, listing *apiv1.Offering) error {
	if name == "" || len(name) > maxName || strings.ContainsFunc(name, unicode.IsControl) {
		return fmt.Errorf("a name must have 1 to %d bytes, and no control character", maxName)
	}
	if listing == nil {
		return errors.New("it is empty")
	}
	return cmp.Or(validate.Validator{}.Validate(listing), resources.ValidateTotal(listing.GetResources()))
}

// Stock gives a type those of some offerings that its filter accepts. It returns how many of them, the dearest, were
// over the API's limit.
func Stock(nodeType *apiv1.NodeType, listed map[string]*apiv1.Offering) (leftOut int) {
	accepted := maps.Clone(listed)
	maps.DeleteFunc(accepted, func(_ string, listing *apiv1.Offering) bool { return !policy.Accepts(nodeType, listing) })
	nodeType.Offerings, nodeType.OfferingsListed = accepted, true
	if len(accepted) <= maxOfferings {
		return 0
	}
	dearest := CheapestFirst(&apiv1.Config{NodeTypes: map[string]*apiv1.NodeType{"": nodeType}}, "")[maxOfferings:]
	for _, offering := range dearest {
		delete(accepted, offering.Name)
	}
	return len(dearest)
}

// CheapestFirst returns what may be bought of a type, by price and then by name.
func CheapestFirst(config *apiv1.Config, nodeType string) []policy.Offering {
	offerings := policy.OfferingsOf(config, nodeType)
	slices.SortStableFunc(offerings, func(a, b policy.Offering) int { return cmp.Compare(a.Price(config), b.Price(config)) })
	return offerings
}

// AsWritten returns the types that ask for offerings and have not been given any list, sorted.
func AsWritten(config *apiv1.Config) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(config.GetNodeTypes())), func(name string) bool {
		nodeType := config.GetNodeTypes()[name]
		return nodeType.GetAccepts() == nil || policy.HasOfferings(nodeType)
	})
}
