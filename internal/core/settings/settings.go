// Package settings holds the config in force.
//
// Invariant: Config is always the last good config with the schedules that were active at the last tick or load.
package settings

import (
	"crypto/sha256"
	"encoding/hex"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/tickscale/tickscale/internal/core/clock"
	"github.com/tickscale/tickscale/internal/core/dirty"
	"github.com/tickscale/tickscale/internal/core/warnings"
	"github.com/tickscale/tickscale/internal/policy"
	"github.com/tickscale/tickscale/internal/policy/schedule"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// Settings is the config and what is known about its loading.
type Settings struct {
	clock *clock.Clock
	flags *dirty.Flags

	loaded, effective *apiv1.Config
	effectiveUntil    time.Time // when a schedule next begins or ends; zero if that is not known
	timeouts          policy.Timeouts
	digest            string
	changedAt         time.Time // in more than prices
	rejection         string
	readerWarnings    []*apiv1.Warning
	unsaved           bool
}

// New resumes from a stored config, which may be nil.
func New(clk *clock.Clock, flags *dirty.Flags, stored *apiv1.Config, changedAt time.Time) *Settings {
	s := &Settings{clock: clk, flags: flags}
	if stored != nil {
		s.use(stored)
		s.changedAt = changedAt
	}
	return s
}

// Config is the config with the active schedules applied. It is nil until one is loaded.
func (s *Settings) Config() *apiv1.Config { return s.effective }

// Loaded is the config as it was read, before schedules.
func (s *Settings) Loaded() *apiv1.Config { return s.loaded }

// Type returns nil for a type that the config lacks.
func (s *Settings) Type(name string) *apiv1.NodeType { return s.effective.GetNodeTypes()[name] }

// Timeouts are the config's, with defaults.
func (s *Settings) Timeouts() policy.Timeouts { return s.timeouts }

// Digest names the loaded config.
func (s *Settings) Digest() string { return s.digest }

// ChangedAt is when the config last changed in more than its prices.
func (s *Settings) ChangedAt() time.Time { return s.changedAt }

// Unsettled says whether the config is too new to drain a busy node.
func (s *Settings) Unsettled() bool { return !s.clock.Elapsed(s.changedAt, policy.ConfigSettles) }

// NoteReading keeps what the reader said of the file: why it was rejected, if it was, and its warnings.
func (s *Settings) NoteReading(rejection string, readerWarnings []*apiv1.Warning) {
	if s.rejection != rejection || !dirty.SameList(s.readerWarnings, readerWarnings) {
		s.rejection, s.readerWarnings = rejection, readerWarnings
		s.flags.Show()
	}
}

// Replace puts a config in force, and says whether more than its prices changed. A provider refreshes prices and
// offerings every few minutes, so they restart no wait.
func (s *Settings) Replace(config *apiv1.Config) (beyondPrices bool) {
	if beyondPrices = !proto.Equal(withoutPrices(s.loaded), withoutPrices(config)); beyondPrices {
		s.changedAt = s.clock.Now()
	}
	s.use(config)
	s.unsaved = true
	s.flags.Save()
	return beyondPrices
}

func withoutPrices(config *apiv1.Config) *apiv1.Config {
	config = proto.CloneOf(config)
	for _, t := range config.GetNodeTypes() {
		if t != nil {
			t.PricePerHour, t.PriceSource, t.PriceGuessed, t.Offerings = nil, "", false, nil
		}
	}
	return config
}

func (s *Settings) use(config *apiv1.Config) {
	// Marshalling fails only on invalid UTF-8, which no decoded message holds.
	wire, _ := proto.MarshalOptions{Deterministic: true}.Marshal(config)
	sum := sha256.Sum256(wire)
	s.loaded, s.digest = config, hex.EncodeToString(sum[:8])
	s.timeouts = policy.TimeoutsOf(config)
	s.effective, s.effectiveUntil = schedule.Apply(config, s.clock.Now()), time.Time{}
}

// ApplySchedules begins and ends the config's periods, and says whether any did.
func (s *Settings) ApplySchedules() (changed bool) {
	if len(s.loaded.GetSchedules()) == 0 {
		return false
	}
	if next := schedule.NextChange(s.loaded, s.clock.Now()); next.After(s.clock.Now()) {
		s.clock.Wake(next)
		if next.Equal(s.effectiveUntil) {
			return false
		}
		s.effectiveUntil = next
	}
	effective := schedule.Apply(s.loaded, s.clock.Now())
	if changed = !proto.Equal(effective, s.effective); changed {
		s.effective = effective
	}
	return changed
}

// TakeUnsaved returns the config if it has changed since the last call, and otherwise nil.
func (s *Settings) TakeUnsaved() *apiv1.Config {
	if !s.unsaved {
		return nil
	}
	s.unsaved = false
	return s.loaded
}

// Warn adds the warning about a rejected file.
func (s *Settings) Warn(w *warnings.List) {
	switch {
	case s.rejection == "":
	case s.loaded != nil:
		w.Add("config_rejected", "", "the config was rejected, and the last good one stays in force: %s", s.rejection)
	default:
		w.Add("config_rejected", "", "the config was rejected: %s", s.rejection)
	}
}

// ReaderWarnings are those of the last reading.
func (s *Settings) ReaderWarnings() []*apiv1.Warning { return s.readerWarnings }
