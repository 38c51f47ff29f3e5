package core

import (
	"fmt"

	"google.golang.org/protobuf/proto"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

func (req SetConfig) apply(c *Core, reply *Reply) error {
	config := req.GetConfig()
	if config == nil && req.GetRejection() == "" {
		return fmt.Errorf("%w: neither a config nor a reason for rejecting one", ErrInvalid)
	}
	c.settings.NoteReading(req.GetRejection(), req.GetWarnings())
	if config != nil && !proto.Equal(config, c.settings.Loaded()) {
		c.types.ForgetChanged(c.settings.Loaded(), config)
		c.useConfig(config)
		c.trimQueue()
	}
	reply.ConfigDigest = c.settings.Digest()
	return nil
}

func (c *Core) useConfig(config *apiv1.Config) {
	c.keepListings(config)
	if beyondPrices := c.settings.Replace(config); beyondPrices {
		c.gangs.Retry()
	}
	c.decisions.VoidPlans()
	for machine := range c.reports.Unclaimed() {
		c.reports.Touch(machine) // a dry run mirrors the nodes of known types
	}
}

// keepListings lets the instances of an offering that a new config drops keep their market and their size.
func (c *Core) keepListings(next *apiv1.Config) {
	for _, in := range c.ledger.All() {
		switch last := in.Offering().Listing(c.settings.Config()); {
		case last != nil && in.Offering().Listing(next) == nil:
			c.ledger.Edit(in).Delisted = last
		case last == nil && in.Info().GetDelisted() != nil && in.Offering().Listing(next) != nil:
			c.ledger.Edit(in).Delisted = nil
		}
	}
}

// drifted says whether an instance was launched with other settings than its type now has.
func (c *Core) drifted(in *instance) bool {
	launched, current := in.Info().GetLaunchDigest(), c.settings.Type(in.Type()).GetLaunchDigest()
	return launched != "" && current != "" && launched != current
}
