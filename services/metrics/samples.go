package metrics

import (
	"slices"
	"sync"
	"time"

	"github.com/tickscale/tickscale/internal/inspect/status"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

const (
	fineStep   = 2 * time.Second
	fineSpan   = 10 * time.Minute
	coarseStep = 2 * time.Minute
	coarseSpan = 12 * time.Hour
	// chartedResources bounds a sample. Devices, CPU and memory come first.
	chartedResources = 4
)

// samples are the past that the page charts: ten minutes finely and twelve hours coarsely.
type samples struct {
	mu           sync.Mutex
	fine, coarse []sample
}

// sample is one moment. It is not changed once it is made.
type sample struct {
	Time      time.Time        `json:"time"`
	Price     float64          `json:"price"`
	UsedPrice float64          `json:"usedPrice"`
	Resources []resourceSample `json:"resources"`
}

type resourceSample struct {
	Name    string  `json:"name"`
	Total   float64 `json:"total"`
	Pending float64 `json:"pending"`
	Used    float64 `json:"used"`
	Waiting float64 `json:"waiting"`
}

// observe samples a snapshot if one is due. A stale view leaves a gap. It has one caller at a time.
func (h *samples) observe(now time.Time, snapshot *apiv1.Snapshot) {
	if snapshot.GetStale() || !due(h.fine, now, fineStep) {
		return
	}
	price, idle := status.PricePerHour(status.Types(snapshot))
	s := sample{Time: now.Truncate(time.Second), Price: price, UsedPrice: price - idle, Resources: []resourceSample{}}
	all := status.Resources(snapshot)
	for _, r := range all[:min(len(all), chartedResources)] {
		s.Resources = append(s.Resources, resourceSample{r.GetName(), r.GetTotal(), r.GetPending(), r.GetUsed(), r.GetWaiting()})
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.fine = extend(h.fine, s, fineSpan)
	switch last := len(h.coarse) - 1; {
	case due(h.coarse, now, coarseStep):
		h.coarse = extend(h.coarse, s, coarseSpan)
	case s.Price >= h.coarse[last].Price:
		// The dearest moment stands for its whole step, so that a short burst still shows.
		s.Time = h.coarse[last].Time
		h.coarse[last] = s
	}
}

func due(samples []sample, now time.Time, step time.Duration) bool {
	return len(samples) == 0 || !now.Truncate(step).Equal(samples[len(samples)-1].Time.Truncate(step))
}

// extend also drops samples from the future, which a clock that was set back leaves.
func extend(samples []sample, s sample, span time.Duration) []sample {
	outside := func(old sample) bool { return s.Time.Sub(old.Time) > span || old.Time.After(s.Time) }
	return append(slices.DeleteFunc(samples, outside), s)
}

// chart is a copy of the samples, for the page.
type chart struct {
	Samples []sample `json:"samples"`
	// Latest is the present, of which a coarse step shows only its dearest moment. It is nil while the view is stale.
	Latest      *sample   `json:"latest,omitempty"`
	StepSeconds float64   `json:"stepSeconds"`
	Now         time.Time `json:"now"`
}

func (h *samples) chart(coarse bool) chart {
	h.mu.Lock()
	defer h.mu.Unlock()
	shown, step := h.fine, fineStep
	if coarse {
		shown, step = h.coarse, coarseStep
	}
	c := chart{Samples: append([]sample{}, shown...), StepSeconds: step.Seconds(), Now: time.Now()}
	if last := len(h.fine) - 1; last >= 0 && c.Now.Sub(h.fine[last].Time) <= 3*fineStep {
		c.Latest = new(h.fine[last])
	}
	return c
}
