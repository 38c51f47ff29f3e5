// Package core is the state-manager's state machine: the config, the reports and the instance ledger, and the rules
// that join them.
//
// There is one way in, Step, and one way out, Ready. The core does no I/O, reads no clock and starts no goroutine. A
// Step that returns an error has changed nothing. Messages that go in or come out are shared, and must not be modified
// afterwards. A Core is not safe for concurrent use.
//
// Each sub-package owns one part of the state and its invariant. The files here hold the rules that need several parts.
package core

import (
	"errors"
	"fmt"
	"time"

	internalv1 "github.com/tickscale/tickscale/internal/api/v1"
	"github.com/tickscale/tickscale/internal/core/backoff"
	"github.com/tickscale/tickscale/internal/core/clock"
	"github.com/tickscale/tickscale/internal/core/decisions"
	"github.com/tickscale/tickscale/internal/core/dirty"
	"github.com/tickscale/tickscale/internal/core/ledger"
	"github.com/tickscale/tickscale/internal/core/misses"
	"github.com/tickscale/tickscale/internal/core/reports"
	"github.com/tickscale/tickscale/internal/core/review"
	"github.com/tickscale/tickscale/internal/core/settings"
	"github.com/tickscale/tickscale/internal/core/totals"
	"github.com/tickscale/tickscale/internal/policy"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// The kinds of error that Step returns.
var (
	// ErrInvalid marks input that is wrong whatever the cluster's state.
	ErrInvalid = errors.New("invalid")
	// ErrRefused marks a commit that must be planned again on a newer tick.
	ErrRefused = errors.New("commit refused")
	// ErrPrecondition marks input that the cluster's present state does not allow.
	ErrPrecondition = errors.New("not possible now")
	// ErrNotFound marks an id that names no node.
	ErrNotFound = errors.New("not found")
)

// Options configure a Core.
type Options struct {
	// DryRun shows decisions and never applies them.
	DryRun bool
	// NewID returns a short name that it is unlikely to return again, also after a restart.
	NewID func() string
}

type instance = ledger.Instance

// Event is one change of an instance's state, for logs and traces.
type Event = ledger.Event

// Core is one cluster's whole state.
type Core struct {
	opts  Options
	clock *clock.Clock
	flags *dirty.Flags

	// These six are stored in Meta, so a change to one must call flags.Save.
	ledgerID     string
	reservedTick uint64
	paused       bool
	pauseReason  string
	headReported bool
	headSource   string

	settings  *settings.Settings
	ledger    *ledger.Ledger
	reports   *reports.Reports
	decisions *decisions.Log
	types     *backoff.Types
	gangs     backoff.Gangs
	misses    *misses.Tracker
	review    *review.Pacer
	waiting   *misses.Waiting
	totals    *totals.Totals
	listing   listing
	awaited   awaitedSources
	deadlines deadlineCount
	shown     shown

	sweptAt            time.Time // zero if the time-outs stood still at the last tick
	invalidTransitions []invalidTransition

	mustStore bool            // an input since the last Ready is acknowledged only once it is stored
	snapshot  *apiv1.Snapshot // cut since the last Ready
	events    []Event         // that this snapshot shows
}

// New resumes from a stored ledger, which may be nil, and takes it over.
func New(stored *internalv1.Ledger, now time.Time, opts Options) *Core {
	meta := stored.GetMeta()
	clk, flags := clock.New(now, meta.GetReservedTick()), &dirty.Flags{}
	c := &Core{
		opts: opts, clock: clk, flags: flags,
		ledgerID:     meta.GetLedgerId(),
		reservedTick: meta.GetReservedTick(),
		paused:       meta.GetPaused(),
		pauseReason:  meta.GetPauseReason(),
		headReported: meta.GetHeadReported(),
		headSource:   meta.GetHeadSource(),
		settings:     settings.New(clk, flags, stored.GetConfig(), meta.GetConfigChangedAt().AsTime()),
		ledger:       ledger.New(clk, stored.GetInstances()),
		reports:      reports.New(clk, flags),
		decisions:    decisions.New(clk, flags, meta.GetRecentDecisions()),
		types:        backoff.NewTypes(clk, flags, meta.GetTypeStates()),
		review:       review.New(clk, flags),
		totals:       totals.New(flags, meta.GetTotals()),
		deadlines:    deadlineCount{to: clock.TimeOr(meta.GetDeadlinesCountedTo(), time.Time{})},
		shown:        shown{unclaimedIDs: map[string]string{}},
	}
	c.misses = misses.New(clk, c.reports)
	if c.ledgerID == "" {
		c.ledgerID = opts.NewID() + opts.NewID()
	}
	for _, in := range c.ledger.All() {
		switch in.State() {
		case policy.Running:
			in.Evidence.ExpectAfterFailover(now, in.Info().GetJoinedAt().AsTime())
			in.Young = c.isYoung(in)
		case policy.Terminating:
			in.TerminateClaimedAt = now // the last leader may have granted a claim
		}
	}
	c.awaitSources()
	flags.Show()
	return c
}

// Input is something that happens to a Core: one of the types in inputs.go.
type Input interface {
	apply(*Core, *Reply) error
}

// Reply answers an input. Each input sets Tick, and the fields that its comment names.
type Reply struct {
	// Tick is the first that shows the input.
	Tick uint64

	MoreDemand   bool
	ConfigDigest string
	OldestTick   uint64
	Refusals     []string
	Spared       []string
	Ledger       *internalv1.Ledger
	Restored     int64
	Nodes        []*apiv1.Node
}

// Step applies one input at the given time. Call Ready before acknowledging it.
func (c *Core) Step(now time.Time, in Input) (Reply, error) {
	if err := c.checkDryRun(in); err != nil {
		return Reply{}, err
	}
	c.clock.Set(now)
	reply := Reply{Tick: c.clock.NextTick()}
	if err := in.apply(c, &reply); err != nil {
		return Reply{}, err
	}
	// Reports come too often to wait for the store. The joins that they cause are stored with the tick that shows them.
	if _, isReport := in.(Report); !isReport {
		c.mustStore = true
	}
	if _, isTick := in.(Tick); !isTick {
		reply.Tick = c.clock.NextTick() // a restored backup may have raised it
	}
	return reply, nil
}

// checkDryRun refuses the inputs that make no sense beside another autoscaler.
func (c *Core) checkDryRun(in Input) error {
	if c.opts.DryRun {
		switch in.(type) {
		case Retire:
			return fmt.Errorf("%w: a dry run ends no node", ErrPrecondition)
		case Backup, Restore:
			return fmt.Errorf("%w: a dry run keeps no ledger", ErrPrecondition)
		}
	}
	return nil
}

// Ready is what the caller must do after one or more steps, in the order of the fields.
type Ready struct {
	// Change, if not nil, must be stored before an input is acknowledged or the snapshot is served.
	Change *internalv1.Change
	// Snapshot is set after a Tick, and Events are the changes of state that it is the first to show.
	Snapshot *apiv1.Snapshot
	Events   []Event
	// News says that a Tick now would show something new.
	News bool
	// WakeAt is when time alone next changes what may be launched or ended, as long as reports and lists keep
	// coming. It is zero if nothing waits on time.
	WakeAt time.Time
}

// Ready hands over the output since the last call.
func (c *Core) Ready() Ready {
	ready := Ready{
		Snapshot: c.snapshot, Events: c.events, WakeAt: c.clock.WakeAt(),
		News: c.flags.Unshown() || c.ledger.Touched() || c.reports.Touched() || c.shown.stale != (c.staleReason() != ""),
	}
	if c.mustStore {
		ready.Change = c.takeChange()
	}
	c.mustStore, c.snapshot, c.events = false, nil, nil
	return ready
}

func (c *Core) takeChange() *internalv1.Change {
	change := &internalv1.Change{Config: c.settings.TakeUnsaved()}
	change.Put, change.Delete = c.ledger.TakeUnsaved()
	if c.flags.TakeUnsaved() {
		change.Meta = c.meta()
	}
	if change.Meta == nil && change.Config == nil && len(change.Put)+len(change.Delete) == 0 {
		return nil
	}
	return change
}

func (c *Core) meta() *internalv1.Meta {
	return &internalv1.Meta{
		LedgerId:           c.ledgerID,
		ReservedTick:       c.reservedTick,
		Paused:             c.paused,
		PauseReason:        c.pauseReason,
		TypeStates:         c.types.States(),
		Totals:             c.totals.Share(),
		RecentDecisions:    c.decisions.Recent(),
		HeadReported:       c.headReported,
		HeadSource:         c.headSource,
		ConfigChangedAt:    clock.Stamp(c.settings.ChangedAt()),
		DeadlinesCountedTo: clock.Stamp(c.deadlines.to),
	}
}
