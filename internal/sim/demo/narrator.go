package demo

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tickscale/tickscale/internal/policy"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/resources"
)

const (
	// lineWidth is where sentences wrap, and indent where they begin.
	lineWidth, indent = 100, 19
	// glimpse is how long the workers must stay as they are to be shown. States that flit by are noise.
	glimpse = 500 * time.Millisecond
)

// narrator remembers what has been told.
type narrator struct {
	out io.Writer
	err error

	start    time.Time
	jobs     map[string]bool
	decision uint64
	failures map[string]bool
	ending   bool // the heading for the way down has been shown for this job

	workers      string
	workersSince time.Time
	workersShown string
}

func newNarrator(out io.Writer) *narrator {
	return &narrator{out: out, jobs: map[string]bool{}, failures: map[string]bool{}}
}

// tell prints the news in a snapshot, and says whether the story is over.
func (n *narrator) tell(s *apiv1.Snapshot) bool {
	if s.GetConfig() == nil {
		return false
	}
	now := s.GetTime().AsTime()
	if n.start.IsZero() {
		n.start = now
		n.tellTypes(s.GetConfig())
	}
	workers, machines := describeWorkers(s)
	if now.Sub(n.workersSince) >= glimpse {
		n.tellWorkers()
	}
	if workers != n.workers {
		n.workers, n.workersSince = workers, now
	}
	n.tellJobs(s)
	n.tellFailures(s)
	n.tellDecisions(s)
	if len(n.jobs) < len(headings) || len(s.GetDemand()) > 0 || machines > 0 {
		return false
	}
	n.tellWorkers()
	n.tellTotals(s.GetTotals())
	return true
}

func (n *narrator) tellTypes(config *apiv1.Config) {
	types := config.GetNodeTypes()
	n.say("\nNode types")
	for _, name := range slices.SortedFunc(maps.Keys(types), func(a, b string) int { return cmp.Compare(policy.Price(types[a]), policy.Price(types[b])) }) {
		n.say("  %-16s %-14s $%.2f/h", name, resources.Describe(types[name].GetResources()), policy.Price(types[name]))
	}
}

func (n *narrator) tellJobs(s *apiv1.Snapshot) {
	for _, request := range s.GetDemand() {
		if id := request.GetId(); !n.jobs[id] {
			n.jobs[id], n.ending = true, false
			n.say("\n%s", headings[id])
			n.event(s.GetTime().AsTime(), "work", "%d tasks arrive, each of %s", resources.Count(request), resources.DescribeRequest(request))
		}
	}
}

func (n *narrator) tellFailures(s *apiv1.Snapshot) {
	for _, name := range slices.Sorted(maps.Keys(s.GetTypeStates())) {
		if state := s.GetTypeStates()[name]; state.GetFailure() != nil && !n.failures[name] {
			n.failures[name] = true
			failed := state.GetFailedAt().AsTime()
			n.event(failed, strings.ReplaceAll(strings.ToLower(state.GetFailure().GetClass().String()), "_", "-"),
				"%s; the type rests for %v", state.GetFailure().GetMessage(), state.GetRestUntil().AsTime().Sub(failed))
		}
	}
}

func (n *narrator) tellDecisions(s *apiv1.Snapshot) {
	for _, d := range slices.Backward(s.GetRecentDecisions()) {
		if d.GetTick() <= n.decision {
			continue
		}
		n.decision = d.GetTick()
		for _, launch := range d.GetPlan().GetLaunch() {
			n.event(d.GetTime().AsTime(), "launch", "%d %s: %s", launch.GetCount(), launch.GetNodeType(), launch.GetReason())
		}
		if d.GetTerminated() > 0 {
			if !n.ending && len(n.jobs) == len(headings) {
				n.ending = true
				n.say("\nBack to zero")
			}
			n.event(d.GetTime().AsTime(), "drain", "%d of the workers: %s", d.GetTerminated(), d.GetPlan().GetTerminate()[0].GetReason())
		}
	}
}

func (n *narrator) tellWorkers() {
	if n.workers != n.workersShown && n.decision > 0 {
		n.workersShown = n.workers
		n.say("%s%s", n.margin(n.workersSince, "workers"), n.workers)
	}
}

func (n *narrator) tellTotals(totals *apiv1.Totals) {
	var asked, refused, ended int64
	for _, t := range totals.GetTypes() {
		asked += t.GetLaunches()
		refused += t.GetFailures()[apiv1.Failure_STOCK_OUT.String()]
		ended += t.GetTerminations()[apiv1.Termination_IDLE.String()]
	}
	n.say("\nAll the work has run. Machines asked for: %d, out of stock: %d, drained and ended when idle: %d.", asked, refused, ended)
	n.say("To scale a real Ray cluster, see `tickscale up --help`.")
}

// event prints a sentence beside its time and kind, wrapped.
func (n *narrator) event(at time.Time, kind, format string, args ...any) {
	line := n.margin(at, kind)
	for _, word := range strings.Fields(fmt.Sprintf(format, args...)) {
		if len(line) > indent && len(line)+len(word) > lineWidth {
			n.say("%s", strings.TrimRight(line, " "))
			line = strings.Repeat(" ", indent)
		}
		line += word + " "
	}
	n.say("%s", strings.TrimRight(line, " "))
}

func (n *narrator) margin(at time.Time, kind string) string {
	return fmt.Sprintf("%6.1fs  %-10s", max(at.Sub(n.start), 0).Seconds(), kind)
}

func (n *narrator) say(format string, args ...any) {
	if n.err == nil {
		_, n.err = fmt.Fprintf(n.out, format+"\n", args...)
	}
}
