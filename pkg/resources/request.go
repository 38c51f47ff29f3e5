package resources

import (
	"fmt"
	"math"
	"slices"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// MaxCount is the largest count that a request may have.
const MaxCount = 1_000_000_000_000

// Count returns how many pieces a request has. An absent count is 1.
func Count(request *apiv1.Request) int64 {
	if request == nil || request.Count == nil {
		return 1
	}
	return *request.Count
}

// ValidateRequest says why a request makes no sense, or returns nil.
func ValidateRequest(request *apiv1.Request) error {
	if count := Count(request); count < 0 || count > MaxCount {
		return fmt.Errorf("count is %d; it must be from 0 to %d", count, int64(MaxCount))
	}
	if err := validateEach(request.GetResources(), validateNeed); err != nil {
		return err
	}
	_, err := SelectorOf(request)
	return err
}

// ValidateTotal says why no node can offer these resources, or returns nil.
func ValidateTotal(total map[string]float64) error { return validateEach(total, validateOffer) }

// validateEach returns the error of the first name in order, so that one input always gives one message.
func validateEach(quantities map[string]float64, validate func(string, float64) error) (first error) {
	var firstName string
	for name, quantity := range quantities {
		if err := validate(name, quantity); err != nil && (first == nil || name < firstName) {
			first, firstName = err, name
		}
	}
	return first
}

func validateQuantity(name string, quantity float64) error {
	if math.IsNaN(quantity) || quantity < 0 || quantity > MaxAmount {
		return fmt.Errorf("resource %.64q is %v; it must be a number from 0 to %v", name, quantity, MaxAmount)
	}
	return nil
}

func validateNeed(name string, quantity float64) error {
	if err := validateQuantity(name, quantity); err != nil {
		return err
	}
	if amount := FromFloat(quantity); IsDevice(name) && amount > Unit && amount%Unit != 0 {
		return fmt.Errorf("%s is %v; ask for a fraction of one device or for a whole number of them", name, amount)
	}
	return nil
}

func validateOffer(name string, quantity float64) error {
	if err := validateQuantity(name, quantity); err != nil {
		return err
	}
	if IsDevice(name) && quantity > MaxDevices {
		return fmt.Errorf("%s is %v; a node may have at most %d devices of a kind", name, FromFloat(quantity), MaxDevices)
	}
	return nil
}

func sortedNames[V any](byName map[string]V) []string {
	if len(byName) == 0 {
		return nil
	}
	names := make([]string, 0, len(byName))
	for name := range byName {
		names = append(names, name)
	}
	slices.Sort(names)
	return names
}
