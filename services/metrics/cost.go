package metrics

import (
	"maps"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/tickscale/tickscale/internal/history/bill"
	"github.com/tickscale/tickscale/internal/inspect/status"
	"github.com/tickscale/tickscale/internal/render"
)

const (
	// mostOwners bounds the series of one way to divide the cost. Later owners count as "(other)".
	mostOwners = 100
	// ownerLingers is how long an owner that pays nothing keeps its series.
	ownerLingers = time.Hour
	// mostPayers bounds the payers whose series are remembered, to spare decoding them again.
	mostPayers  = 10_000
	longestName = 100
)

// costCounters are the history's sums since the process started.
type costCounters struct {
	ways   []bill.By
	uses   map[[2]string]float64 // by node type and use
	owners []map[string]*ownerCounter
	names  map[bill.Payer][]string
}

type ownerCounter struct {
	cost   float64
	paidAt time.Time
}

func newCostCounters(keys []string) *costCounters {
	c := &costCounters{ways: []bill.By{bill.ByJob}, uses: map[[2]string]float64{}, names: map[bill.Payer][]string{}}
	for _, key := range slices.Compact(slices.Sorted(slices.Values(keys))) {
		c.ways = append(c.ways, bill.ByMetadata(key))
	}
	for range c.ways {
		c.owners = append(c.owners, map[string]*ownerCounter{})
	}
	return c
}

func (c *costCounters) add(line bill.Line, cost float64) {
	c.uses[[2]string{line.NodeType, string(line.Use)}] += cost
	if line.Use != bill.Work {
		return
	}
	if c.names[line.Payer] == nil {
		if len(c.names) >= mostPayers {
			clear(c.names)
		}
		for _, by := range c.ways {
			c.names[line.Payer] = append(c.names[line.Payer], render.Shorten(by.RowOf(line.Payer).Name, longestName))
		}
	}
	now := time.Now()
	for i, name := range c.names[line.Payer] {
		owners := c.owners[i]
		if owners[name] == nil && len(owners) >= mostOwners {
			name = bill.Others.Name
		}
		if owners[name] == nil {
			owners[name] = &ownerCounter{}
		}
		owners[name].cost, owners[name].paidAt = owners[name].cost+cost, now
	}
}

// Describe sends nothing, which tells the registry that the set of metrics varies.
func (*keeper) Describe(chan<- *prometheus.Desc) {}

// Collect sends the counters of cost, and whether the history is stored.
func (k *keeper) Collect(out chan<- prometheus.Metric) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.recorder.Settle()
	s, c := scrape{out, k.latest}, k.counters
	s.gauge("tickscale_history_failing", "1 while the history cannot be opened or written.")(flag(k.trouble != nil))
	known := map[string]bool{}
	for _, t := range status.Types(k.latest) {
		known[t.GetName()] = true
		for _, use := range bill.Uses {
			c.uses[[2]string{t.GetName(), string(use)}] += 0
		}
	}
	maps.DeleteFunc(c.uses, func(labels [2]string, _ float64) bool { return !known[labels[0]] })
	uses := s.counter("tickscale_cost_total", "What the workers have cost, by what the money went on.", "node_type", "use")
	for labels, cost := range c.uses {
		uses(cost, labels[:]...)
	}
	owners := s.counter("tickscale_work_cost_total", "What work has cost, by job and by keys of the jobs' metadata.", "by", "owner")
	for i, by := range c.ways {
		if c.owners[i][bill.Others.Name] == nil {
			owners(0, string(by), bill.Others.Name)
		}
		for name, counter := range c.owners[i] {
			owners(counter.cost, string(by), name)
		}
		maps.DeleteFunc(c.owners[i], func(_ string, counter *ownerCounter) bool { return time.Since(counter.paidAt) > ownerLingers })
	}
}
