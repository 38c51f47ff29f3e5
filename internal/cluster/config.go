package cluster

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"time"

	"google.golang.org/protobuf/proto"

	internalv1 "github.com/tickscale/tickscale/internal/api/v1"
	"github.com/tickscale/tickscale/internal/policy"
	"github.com/tickscale/tickscale/internal/policy/schedule"
	"github.com/tickscale/tickscale/internal/safeguard"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// configSettles is how long a config must stand before it may drain a busy node.
const configSettles = 2 * time.Minute

// settings is the config and what is known about its loading.
type settings struct {
	loaded    *apiv1.Config
	effective *apiv1.Config // with the active schedules applied
	timeouts  policy.Timeouts
	digest    string
	changedAt time.Time
	rejection string
	warnings  []*apiv1.Warning
	unsaved   bool
}

// SetConfig replaces the config, or notes that the file was rejected. It returns the digest of the config in force.
func (c *Cluster) SetConfig(now time.Time, req *internalv1.SetConfigRequest) (string, error) {
	if req.GetConfig() == nil && req.GetRejection() == "" {
		return "", fmt.Errorf("%w: neither a config nor a reason for rejecting one", ErrInvalid)
	}
	c.now = now
	s := &c.settings
	if s.rejection != req.GetRejection() || !sameMessages(s.warnings, req.GetWarnings()) {
		s.rejection, s.warnings, c.changed = req.GetRejection(), req.GetWarnings(), true
	}
	if req.GetConfig() == nil || proto.Equal(req.GetConfig(), s.loaded) {
		return s.digest, nil
	}
	c.forgetChangedTypes(s.loaded, req.GetConfig())
	if !proto.Equal(withoutPrices(s.loaded), withoutPrices(req.GetConfig())) { // a provider refreshes them every few minutes
		c.retryGangs()
	}
	c.useConfig(req.GetConfig(), now)
	s.unsaved = true
	c.metaChanged()
	for _, in := range c.ledger.all {
		c.ledger.unshown[in] = struct{}{} // it may have drifted
	}
	for _, n := range c.reports.unclaimed {
		c.reports.touched[n.machineID] = struct{}{} // a dry run mirrors the nodes of known types
	}
	c.trimQueue()
	return s.digest, nil
}

func withoutPrices(config *apiv1.Config) *apiv1.Config {
	config = proto.CloneOf(config)
	for _, t := range config.GetNodeTypes() {
		if t != nil {
			t.PricePerHour, t.PriceSource = nil, ""
		}
	}
	return config
}

func (c *Cluster) useConfig(config *apiv1.Config, changedAt time.Time) {
	// Marshalling fails only on invalid UTF-8, which no decoded message holds.
	wire, _ := proto.MarshalOptions{Deterministic: true}.Marshal(config)
	sum := sha256.Sum256(wire)
	s := &c.settings
	s.loaded, s.changedAt, s.digest = config, changedAt, hex.EncodeToString(sum[:8])
	s.timeouts = policy.TimeoutsOf(config)
	s.effective = schedule.Apply(config, c.now)
	c.voidPlans()
}

// applySchedules begins and ends the config's periods.
func (c *Cluster) applySchedules() {
	s := &c.settings
	if len(s.loaded.GetSchedules()) == 0 {
		return
	}
	if effective := schedule.Apply(s.loaded, c.now); !proto.Equal(effective, s.effective) {
		s.effective = effective
		c.voidPlans()
	}
}

func (c *Cluster) configHasSettled() bool {
	return c.now.Sub(c.settings.changedAt) >= configSettles || !c.has(safeguard.SettledConfig)
}

// nodeType returns nil for a type that the config lacks.
func (c *Cluster) nodeType(name string) *apiv1.NodeType {
	return c.settings.effective.GetNodeTypes()[name]
}

func (c *Cluster) drifted(in *instance) bool {
	launched, current := in.info.GetLaunchDigest(), c.nodeType(in.nodeType).GetLaunchDigest()
	return launched != "" && current != "" && launched != current
}
