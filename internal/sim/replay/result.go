package replay

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/tickscale/tickscale/internal/policy"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/resources"
)

// Result is what became of the work under one config. Its JSON is what `tickscale simulate` prints.
// Costs are the workers', in the unit of the config's prices.
type Result struct {
	Name string `json:"name"`
	// Seconds is the span that was measured.
	Seconds float64 `json:"seconds"`
	Usage
	// GPUUtilization is the share of the GPU hours that work held, or nil if there were none.
	GPUUtilization *float64 `json:"gpu_utilization"`
	// Wait is over the pieces that ran, or nil if none did.
	Wait *Wait `json:"wait_seconds"`
	// Finished and Unserved count pieces of work.
	Finished int64 `json:"finished"`
	Unserved int64 `json:"unserved"`
	// Moved counts the times that a piece was moved to another node.
	Moved     int64            `json:"moved"`
	Unmet     []Unmet          `json:"unmet"`
	NodeTypes map[string]Usage `json:"node_types"`
	// Offerings divides the types that have any by TYPE@OFFERING. Stock-outs are counted by type only.
	Offerings map[string]Usage `json:"offerings,omitempty"`
	// BilledCost is the part of Cost that falls in the scenario's Billed times.
	BilledCost float64 `json:"-"`
	// Timeline divides the span into equal parts.
	Timeline []Period `json:"-"`
	// WaitPercentiles holds the wait in seconds at each percentile from 0 to 100.
	WaitPercentiles []float64 `json:"-"`
}

// Usage is what the machines of one type, or of all, came to.
type Usage struct {
	Cost float64 `json:"cost"`
	// IdleCost is the part of Cost for nodes that had joined and ran nothing, and BootCost the part before they joined.
	IdleCost float64 `json:"idle_cost"`
	BootCost float64 `json:"boot_cost"`
	// StrandedCost is the part for the room that busy nodes left unused, by the resource that each used most.
	StrandedCost float64 `json:"stranded_cost"`
	NodeHours    float64 `json:"node_hours"`
	GPUHours     float64 `json:"gpu_hours"`
	GPUHoursUsed float64 `json:"gpu_hours_used"`
	Launches     int64   `json:"launches"`
	// StockOuts counts the machines that the cloud refused.
	StockOuts int64 `json:"stock_outs"`
	PeakNodes int   `json:"peak_nodes"`
}

// Wait is the time from a piece's arrival to its start, in seconds. A percentile is by nearest rank.
type Wait struct {
	Mean float64 `json:"mean"`
	P50  float64 `json:"p50"`
	P95  float64 `json:"p95"`
	Max  float64 `json:"max"`
}

// Unmet is work that never ran, and the planner's reason.
type Unmet struct {
	Name   string `json:"name"`
	Needs  string `json:"needs"`
	Count  int64  `json:"count"`
	Cause  string `json:"cause"`
	Reason string `json:"reason"`
}

// Period holds the means over one part of the span.
type Period struct {
	PricePerHour, Nodes, GPUs, GPUsInUse, Waiting float64
}

const periods = 300

func (r *run) result(name string) Result {
	m := r.meter
	out := Result{
		Name: name, Seconds: round(m.now.Sub(m.start).Seconds()), Finished: m.finished, Unserved: r.world.Counts().Waiting + r.misfits.pieces,
		Unmet: []Unmet{}, NodeTypes: map[string]Usage{}, Offerings: map[string]Usage{}, Timeline: m.timeline(), Moved: m.moved,
		BilledCost: m.costWithin(r.scenario.Billed),
	}
	for _, t := range m.order {
		usage, ofType := t.usage(), out.NodeTypes[t.Type]
		out.add(usage)
		ofType.add(usage)
		if out.NodeTypes[t.Type] = ofType; t.Name != "" {
			out.Offerings[t.String()] = usage.rounded()
		}
	}
	for name, t := range m.types {
		usage := out.NodeTypes[name]
		usage.StockOuts, usage.PeakNodes = t.stockOuts, t.peak
		out.NodeTypes[name], out.StockOuts = usage.rounded(), out.StockOuts+t.stockOuts
	}
	if out.GPUHours > 0 {
		out.GPUUtilization = new(round(out.GPUHoursUsed / out.GPUHours))
	}
	out.Usage, out.PeakNodes = out.rounded(), m.peakNodes
	out.Wait, out.WaitPercentiles = m.wait()
	for _, misfit := range r.misfits.all {
		out.Unmet = append(out.Unmet, *misfit)
	}
	for _, unmet := range r.stepper.Unmet() {
		if isWork(unmet) {
			out.Unmet = append(out.Unmet, Unmet{
				Name: cmp.Or(unmet.GetGangId(), unmet.GetId()), Needs: resources.DescribeRequest(unmet.GetShape()),
				Count: unmet.GetCount(), Cause: unmet.GetCause().String(), Reason: unmet.GetReason(),
			})
		}
	}
	slices.SortStableFunc(out.Unmet, func(a, b Unmet) int { return cmp.Compare(b.Count, a.Count) })
	return out
}

// isWork tells the workload's requests from headroom.
func isWork(unmet *apiv1.Unmet) bool {
	return !policy.ListOf(unmet.GetRequest()).Standing()
}

func (t *offeringMeter) usage() Usage {
	hours := t.hours[booting] + t.hours[idle] + t.hours[busy]
	return Usage{
		Cost: hours * t.price, IdleCost: t.hours[idle] * t.price, BootCost: t.hours[booting] * t.price,
		StrandedCost: t.strandedHours * t.price, NodeHours: hours, GPUHours: hours * t.gpus, GPUHoursUsed: t.gpuHoursUsed,
		Launches: t.launches, PeakNodes: t.peak,
	}
}

func (u *Usage) amounts() []*float64 {
	return []*float64{&u.Cost, &u.IdleCost, &u.BootCost, &u.StrandedCost, &u.NodeHours, &u.GPUHours, &u.GPUHoursUsed}
}

func (u *Usage) add(other Usage) {
	for i, amount := range other.amounts() {
		*u.amounts()[i] += *amount
	}
	u.Launches += other.Launches
}

func (u *Usage) rounded() Usage {
	out := *u
	for _, amount := range out.amounts() {
		*amount = round(*amount)
	}
	return out
}

// round drops the digits that only sums of floats put there.
func round(x float64) float64 { return math.Round(x*1e4) / 1e4 }

func (m *meter) wait() (*Wait, []float64) {
	if m.started == 0 {
		return nil, nil
	}
	var percentiles []float64
	var pieces int64
	var total float64
	for _, waited := range slices.Sorted(maps.Keys(m.waits)) {
		pieces += m.waits[waited]
		total += waited.Seconds() * float64(m.waits[waited])
		for len(percentiles) <= 100 && pieces*100 >= int64(len(percentiles))*m.started {
			percentiles = append(percentiles, round(waited.Seconds()))
		}
	}
	return &Wait{Mean: round(total / float64(m.started)), P50: percentiles[50], P95: percentiles[95], Max: percentiles[100]}, percentiles
}

func (m *meter) costWithin(spans []Span) (cost float64) {
	var from time.Duration
	for _, l := range m.levels {
		for len(spans) > 0 && spans[0].From < l.until {
			cost += l.price * (min(l.until, spans[0].Until) - max(from, spans[0].From)).Hours()
			if spans[0].Until > l.until {
				break
			}
			spans = spans[1:]
		}
		from = l.until
	}
	return cost
}

func (m *meter) timeline() []Period {
	width := m.now.Sub(m.start) / periods
	if width <= 0 {
		return nil
	}
	timeline := make([]Period, periods)
	var from time.Duration
	for _, l := range m.levels {
		for from < min(l.until, width*periods) {
			i := from / width
			to := min(l.until, (i+1)*width)
			p, share := &timeline[i], float64(to-from)/float64(width)
			p.PricePerHour += l.price * share
			p.Nodes += l.nodes * share
			p.GPUs += l.gpus * share
			p.GPUsInUse += l.gpusInUse * share
			p.Waiting += l.waiting * share
			from = to
		}
	}
	return timeline
}
