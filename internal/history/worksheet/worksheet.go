// Package worksheet turns recorded runs into a workload that `tickscale simulate` reads. It is pure.
package worksheet

import (
	"cmp"
	"encoding/csv"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tickscale/tickscale/internal/history/period"
	"github.com/tickscale/tickscale/internal/policy"
	"github.com/tickscale/tickscale/internal/render"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// Unlisted names the rows of usage that no piece of work accounts for.
const Unlisted = "(unlisted)"

// Sheet collects the runs of a period.
type Sheet struct {
	window period.Period
	pieces map[pieceID]piece
	shapes map[string]*shape
	// weightless and unmanaged count the runs that are left out.
	weightless, unmanaged int
}

type pieceID struct {
	node   string
	hash   uint32
	serial int
}

type piece struct {
	shape                   *shape
	arrived, started, ended time.Time
}

// sameWithin is how long the reports may lack a piece, as they do while a reporter restarts.
const sameWithin = time.Minute

// continues says whether two runs with the same id on the same node are one piece.
func (p piece) continues(other piece, listed bool) bool {
	if !listed {
		return p.shape == other.shape && p.started.Equal(other.started)
	}
	return p.started.Sub(other.ended) <= sameWithin && other.started.Sub(p.ended) <= sameWithin
}

// shape is all that a row says but its times and its count.
type shape struct {
	key                      string
	name, job, service, gang string
	strategy                 apiv1.Gang_Strategy
	restartable              bool
	needs                    map[string]float64
	selector                 map[string]string
}

// New returns an empty sheet.
func New(window period.Period) *Sheet {
	return &Sheet{window: window, pieces: map[pieceID]piece{}, shapes: map[string]*shape{}}
}

// Period returns the period that the sheet covers.
func (s *Sheet) Period() period.Period { return s.window }

// Add adds a run. One that is added twice counts once, for the longer time.
func (s *Sheet) Add(run *apiv1.Run) {
	sh := s.shapeOf(run)
	switch {
	case len(sh.needs) == 0:
		s.weightless++
	case run.GetUnmanaged():
		s.unmanaged++
	default:
		s.place(pieceID{node: run.GetNodeId(), hash: run.GetIdHash()},
			piece{sh, run.GetArrivedAt().AsTime(), run.GetStartedAt().AsTime(), run.GetEndedAt().AsTime()})
	}
}

func (s *Sheet) place(id pieceID, p piece) {
	if id.hash == 0 {
		id.serial = int(p.started.UnixMilli()) // a node may have very many
	}
	for ; ; id.serial++ {
		old, taken := s.pieces[id]
		if taken && !p.continues(old, id.hash != 0) {
			continue
		}
		if taken {
			p.arrived = slices.MinFunc([]time.Time{p.arrived, old.arrived}, time.Time.Compare)
			p.started = slices.MinFunc([]time.Time{p.started, old.started}, time.Time.Compare)
			p.ended = slices.MaxFunc([]time.Time{p.ended, old.ended}, time.Time.Compare)
		}
		s.pieces[id] = p
		return
	}
}

func (s *Sheet) shapeOf(run *apiv1.Run) *shape {
	work := run.GetWork()
	sh := &shape{
		name: cmp.Or(work.GetName(), work.GetPool(), "work"), job: cmp.Or(work.GetOwner().GetJobName(), work.GetOwner().GetJob()),
		service: work.GetPool(), gang: work.GetGang(), restartable: work.GetMovable(),
		needs: maps.Clone(work.GetResources()), selector: maps.Clone(work.GetSelector()),
	}
	if work.GetName()+work.GetPool() == "" && work.GetKind() != apiv1.Work_UNSPECIFIED {
		sh.name = render.Words(work.GetKind())
	}
	if run.GetIdHash() == 0 {
		sh.name = Unlisted
	}
	if sh.service != "" {
		sh.gang = "" // a workload's replicas start one by one
	}
	if sh.gang != "" {
		sh.strategy = cmp.Or(work.GetGangStrategy(), apiv1.Gang_PACK)
	}
	// What names one node of the past would fit no node of a replay.
	maps.DeleteFunc(sh.needs, func(name string, amount float64) bool { return amount <= 0 || !policy.Portable(name) })
	delete(sh.selector, "ray.io/node-id")
	sh.key = fmt.Sprintf("%q %q %q %q %d %t %v %q", sh.name, sh.job, sh.service, sh.gang, sh.strategy, sh.restartable, sh.needs, sh.selector)
	if s.shapes[sh.key] == nil {
		s.shapes[sh.key] = sh
	}
	return s.shapes[sh.key]
}

// Len is the number of pieces.
func (s *Sheet) Len() int { return len(s.pieces) }

// Waits returns how long each listed piece that started in the period had waited, the shortest first.
func (s *Sheet) Waits() (waits []time.Duration) {
	for id, p := range s.pieces {
		if id.hash != 0 && s.window.Holds(p.started) {
			waits = append(waits, p.started.Sub(p.arrived))
		}
	}
	slices.Sort(waits)
	return waits
}

// Notes say what the sheet leaves out or makes up.
func (s *Sheet) Notes() (notes []string) {
	var unlisted int
	for id := range s.pieces {
		if id.hash == 0 {
			unlisted++
		}
	}
	for _, note := range []struct {
		count int
		text  string
	}{
		{unlisted, "Usage that the framework listed no work for is in %s named " + Unlisted + ", with no wait."},
		{s.weightless, "Work that held no resource is left out: %s."},
		{s.unmanaged, "Work on unmanaged nodes is left out: %s."},
	} {
		if note.count > 0 {
			notes = append(notes, fmt.Sprintf(note.text, render.GroupedPlural(int64(note.count), "piece")))
		}
	}
	return notes
}

// row is like pieces that arrive together and run equally long.
type row struct {
	shape    *shape
	arrival  time.Time
	duration time.Duration
}

// rows cuts each piece to the period. The like bundles of a gang make one row, from the first arrival to the last end.
func (s *Sheet) rows() map[row]int {
	counts := map[row]int{}
	count := func(sh *shape, p piece, n int) {
		ran := period.Period{Since: p.started, Until: p.ended}.Within(s.window)
		arrival := period.Period{Since: p.arrived}.Within(s.window).Since
		counts[row{sh, arrival.Truncate(time.Second), max(time.Second, ran.Length().Round(time.Second))}] += n
	}
	type placing struct {
		shape   *shape
		started time.Time
	}
	gangs := map[placing][]piece{}
	for _, p := range s.pieces {
		if p.shape.gang == "" {
			count(p.shape, p, 1)
		} else {
			// A bundle that was placed again later is a row of its own.
			at := placing{p.shape, p.started.Truncate(time.Minute)}
			gangs[at] = append(gangs[at], p)
		}
	}
	for at, bundles := range gangs {
		whole := slices.MaxFunc(bundles, func(a, b piece) int { return cmp.Or(a.ended.Compare(b.ended), a.started.Compare(b.started)) })
		whole.arrived = slices.MinFunc(bundles, func(a, b piece) int { return a.arrived.Compare(b.arrived) }).arrived
		count(at.shape, whole, len(bundles))
	}
	return counts
}

// Write writes the sheet as CSV, in order of arrival.
func (s *Sheet) Write(w io.Writer) error {
	counts := s.rows()
	custom, labels := map[string]bool{}, map[string]bool{}
	for r := range counts {
		for name := range r.shape.needs {
			custom[name] = true
		}
		for key := range r.shape.selector {
			labels[key] = true
		}
	}
	needs := []string{"CPU", "GPU", "memory"}
	header := []string{"name", "arrival", "duration", "count", "gang", "service", "restartable", "cpu", "gpu", "memory"}
	for _, name := range slices.Sorted(maps.Keys(custom)) {
		if !slices.Contains(needs[:3], name) {
			needs, header = append(needs, name), append(header, "resource:"+render.Clean(name))
		}
	}
	keys := slices.Sorted(maps.Keys(labels))
	for _, key := range keys {
		header = append(header, "label:"+render.Clean(key))
	}
	out := csv.NewWriter(w)
	_ = out.Write(header) // a failure stays, and is returned below
	for _, r := range slices.SortedFunc(maps.Keys(counts), func(a, b row) int {
		return cmp.Or(a.arrival.Compare(b.arrival), strings.Compare(a.shape.key, b.shape.key), cmp.Compare(a.duration, b.duration))
	}) {
		_ = out.Write(r.cells(counts[r], needs, keys))
	}
	out.Flush()
	return out.Error()
}

func (r row) cells(count int, needs, labels []string) []string {
	sh, gang := r.shape, ""
	if sh.gang != "" {
		gang = sh.strategy.String()
	}
	cells := []string{
		render.Cell(strings.TrimPrefix(sh.job+"/"+sh.name, "/")), r.arrival.UTC().Format(time.RFC3339), render.Number(r.duration.Seconds()) + "s",
		strconv.Itoa(count), gang, render.Cell(sh.service), strconv.FormatBool(sh.restartable),
	}
	for _, name := range needs {
		cell := ""
		if amount := sh.needs[name]; amount > 0 {
			if cell = render.Number(amount); name == "memory" {
				cell += "B"
			}
		}
		cells = append(cells, cell)
	}
	for _, key := range labels {
		cells = append(cells, condition(sh.selector[key]))
	}
	return cells
}

// condition writes a label's value as a list of one if a spreadsheet would take it for a formula or a number.
func condition(text string) string {
	if text = render.Clean(text); render.Cell(text) != text {
		return "in(" + text + ")"
	}
	return text
}
