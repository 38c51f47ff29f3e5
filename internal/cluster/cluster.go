// Package cluster is the state-manager's core: the config, the reports and the instance ledger, and every rule that joins them.
//
// It does no I/O, reads no clock and starts no goroutine. Each input is a method that takes the time. The caller stores what
// TakeChange returns before it acknowledges an input or serves a snapshot. A method that returns an error has changed nothing.
// Messages that go in or come out are shared, and must not be modified afterwards. A Cluster is not safe for concurrent use.
package cluster

import (
	"errors"
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	internalv1 "github.com/tickscale/tickscale/internal/api/v1"
	"github.com/tickscale/tickscale/internal/policy"
	"github.com/tickscale/tickscale/internal/safeguard"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// The kinds of error that a Cluster returns.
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

// tickBlock is how many ticks one write to the store reserves.
const tickBlock = 10_000

// Options configure a Cluster.
type Options struct {
	// DryRun shows decisions and never applies them.
	DryRun bool
	// NewID returns a short name that it is unlikely to return again, also after a restart.
	NewID func() string
	// Safeguards are the rules in force.
	Safeguards safeguard.Set
}

// Cluster is one cluster's whole state.
type Cluster struct {
	opts     Options
	now      time.Time
	tick     uint64 // of the newest snapshot
	ledgerID string
	reserved uint64

	paused       bool
	pauseReason  string
	headReported bool

	settings  settings
	ledger    ledger
	reports   reports
	listing   listing
	decisions decisions
	types     map[string]*typeState
	totals    totals
	view      view
	sweptAt   time.Time // zero if the clock for time-outs stood still at the last cut

	changed     bool // the next snapshot has news
	metaUnsaved bool
	events      []Event
	oddities    []oddity
}

// New resumes from a stored ledger, which may be empty, and takes it over.
func New(stored *internalv1.Ledger, now time.Time, opts Options) *Cluster {
	meta := stored.GetMeta()
	c := &Cluster{
		opts:         opts,
		now:          now,
		tick:         meta.GetReservedTick(),
		reserved:     meta.GetReservedTick(),
		ledgerID:     meta.GetLedgerId(),
		paused:       meta.GetPaused(),
		pauseReason:  meta.GetPauseReason(),
		headReported: meta.GetHeadReported(),
		ledger:       newLedger(),
		reports:      newReports(),
		decisions:    decisions{recent: meta.GetRecentDecisions(), gangsBlocked: map[gangKey]blockedGang{}},
		types:        map[string]*typeState{},
		totals:       newTotals(meta.GetTotals()),
		view:         view{changes: map[string]*apiv1.Node{}},
		changed:      true,
	}
	if c.ledgerID == "" {
		c.ledgerID = opts.NewID() + opts.NewID()
	}
	for name, state := range meta.GetTypeStates() {
		c.types[name] = typeStateFrom(state)
	}
	if stored.GetConfig() != nil {
		c.useConfig(stored.GetConfig(), meta.GetConfigChangedAt().AsTime())
	}
	for _, record := range inOrderOfCreation(stored.GetInstances()) {
		in := instanceFrom(record)
		in.awaited = in.state == policy.Running && in.joinedLately(now)
		c.ledger.add(in)
	}
	clear(c.ledger.unsaved)
	c.voidPlans()
	return c
}

// NextTick is the first tick that will show what has happened so far.
func (c *Cluster) NextTick() uint64 { return c.tick + 1 }

// Changed says whether a snapshot cut now would have news.
func (c *Cluster) Changed() bool {
	return c.changed || len(c.ledger.unshown) > 0 || len(c.reports.touched) > 0 ||
		c.view.stale != (c.staleReason() != "")
}

// TakeChange returns what must be stored since the last call, or nil.
func (c *Cluster) TakeChange() *internalv1.Change {
	if !c.metaUnsaved && !c.settings.unsaved && len(c.ledger.unsaved) == 0 {
		return nil
	}
	change := &internalv1.Change{}
	if c.metaUnsaved {
		change.Meta = c.meta()
	}
	if c.settings.unsaved {
		change.Config = c.settings.loaded
	}
	for _, id := range slices.Sorted(maps.Keys(c.ledger.unsaved)) {
		if in := c.ledger.byID[id]; in != nil {
			change.Put = append(change.Put, in.stored())
		} else {
			change.Delete = append(change.Delete, id)
		}
	}
	c.metaUnsaved, c.settings.unsaved, c.ledger.unsaved = false, false, map[string]struct{}{}
	return change
}

func (c *Cluster) meta() *internalv1.Meta {
	return &internalv1.Meta{
		LedgerId:        c.ledgerID,
		ReservedTick:    c.reserved,
		Paused:          c.paused,
		PauseReason:     c.pauseReason,
		TypeStates:      c.typeStates(),
		Totals:          c.totals.share(),
		RecentDecisions: c.decisions.recent,
		HeadReported:    c.headReported,
		ConfigChangedAt: stamp(c.settings.changedAt),
	}
}

// metaChanged notes a change that must be both stored and shown.
func (c *Cluster) metaChanged() { c.metaUnsaved, c.changed = true, true }

// holdReason says why nothing may be launched or ended now, or is empty.
func (c *Cluster) holdReason() string {
	if c.paused {
		return "scaling is paused"
	}
	if reason := c.staleReason(); reason != "" {
		return "the view is stale: " + reason
	}
	return ""
}

func (c *Cluster) has(rule safeguard.Rule) bool { return c.opts.Safeguards.Has(rule) }

// stamp converts a time, of which the zero value means absent.
func stamp(t time.Time) *timestamppb.Timestamp {
	if t.IsZero() {
		return nil
	}
	return timestamppb.New(t)
}

// timeOr converts a timestamp that may be absent.
func timeOr(t *timestamppb.Timestamp, absent time.Time) time.Time {
	if t == nil {
		return absent
	}
	return t.AsTime()
}

func sameMessages[M proto.Message](a, b []M) bool {
	return slices.EqualFunc(a, b, func(x, y M) bool { return proto.Equal(x, y) })
}
