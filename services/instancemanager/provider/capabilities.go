package provider

import (
	"errors"
	"fmt"
	"time"
)

// MaxListLag is the longest that a new machine may be missing from a provider's lists. The ledger waits so long for it.
const MaxListLag = 5 * time.Minute

// Capabilities are the ways in which providers differ, as far as their callers must know.
type Capabilities struct {
	// MaxBatch is the most keys that one call should have, or 0 for no limit. A group is never split.
	MaxBatch int
	// Keyed says that a machine carries the key of its launch. Otherwise the provider is a Scaler, and a machine
	// goes to whichever instance of its type has waited longest.
	Keyed bool
	// ListLag is how long a new machine may be missing from List, at most MaxListLag.
	// It is 0 without keys, since such a machine is first seen in a list.
	ListLag time.Duration
}

// Capable is a Provider that states its capabilities.
type Capable interface {
	Capabilities() Capabilities
}

// CapabilitiesOf returns what a provider states. For one that is not Capable, they follow from Batcher and Scaler.
func CapabilitiesOf(p Provider) Capabilities {
	if capable, ok := p.(Capable); ok {
		return capable.Capabilities()
	}
	var c Capabilities
	if _, scales := p.(Scaler); !scales {
		c.Keyed, c.ListLag = true, MaxListLag
	}
	if batcher, ok := p.(Batcher); ok {
		c.MaxBatch = max(1, batcher.MaxBatch())
	}
	return c
}

// CheckCapabilities returns an error if the instance-manager and the ledger could not honour what a provider states.
func CheckCapabilities(p Provider) error {
	c := CapabilitiesOf(p)
	_, scales := p.(Scaler)
	switch {
	case c.Keyed == scales:
		return errors.New("a provider must either have keys or be a Scaler")
	case c.ListLag > MaxListLag:
		return fmt.Errorf("the provider's lists lag by %v, and the ledger waits only %v", c.ListLag, MaxListLag)
	case c.ListLag > 0 && !c.Keyed:
		return errors.New("the lists of a provider without keys must not lag")
	}
	return nil
}
