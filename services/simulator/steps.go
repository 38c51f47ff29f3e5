package simulator

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/tickscale/tickscale/internal/sim/simworld"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

type stockEntry struct {
	At       time.Duration `yaml:"at"`
	NodeType string        `yaml:"node_type"`
	Machines *int          `yaml:"machines"`
}

func (e stockEntry) step() (step, error) {
	machines := simworld.Unlimited
	if e.Machines != nil {
		machines = *e.Machines
	}
	if e.NodeType == "" || e.Machines != nil && machines < 0 {
		return step{}, errors.New("stock needs a node_type, and machines must not be negative")
	}
	return step{e.At, func(_ *player, w *simworld.World, _ time.Time) { w.SetStock(e.NodeType, machines) }}, nil
}

type preemptEntry struct {
	At       time.Duration `yaml:"at"`
	NodeType string        `yaml:"node_type"`
	Machines int           `yaml:"machines"`
}

func (e preemptEntry) step() (step, error) {
	if e.NodeType == "" || e.Machines < 1 {
		return step{}, errors.New("preempt needs a node_type and at least 1 in machines")
	}
	return step{e.At, func(_ *player, w *simworld.World, now time.Time) {
		left := e.Machines
		for _, m := range w.Machines() {
			if left > 0 && m.Is(e.NodeType) && !m.Terminating {
				w.Reclaim(now, m.ID)
				left--
			}
		}
	}}, nil
}

type workEntry struct {
	At        time.Duration      `yaml:"at"`
	Name      string             `yaml:"name"`
	Resources map[string]float64 `yaml:"resources"`
	Selector  map[string]string  `yaml:"selector"`
	Count     *int64             `yaml:"count"`
	Duration  *time.Duration     `yaml:"duration"`
	Gang      string             `yaml:"gang"`
}

func (e workEntry) step() (step, error) {
	job, err := e.job()
	return step{e.At, func(p *player, w *simworld.World, now time.Time) {
		id, _ := w.Submit(now, job) // it was validated
		p.jobs = append(p.jobs, id)
	}}, err
}

func (e workEntry) job() (simworld.Job, error) {
	request := &apiv1.Request{Resources: e.Resources, Selector: e.Selector, Count: e.Count}
	job := simworld.Job{Name: cmp.Or(e.Name, "work"), Request: request, Duration: simworld.Forever}
	if e.Duration != nil {
		job.Duration = *e.Duration
	}
	if len(e.Resources) == 0 || len(e.Name) > 256 {
		return job, errors.New("work needs resources, and its name may have at most 256 bytes")
	}
	if e.Gang != "" {
		strategy := apiv1.Gang_Strategy(apiv1.Gang_Strategy_value[e.Gang])
		if strategy == apiv1.Gang_UNSPECIFIED {
			return job, fmt.Errorf("gang is %q; it must be PACK, SPREAD, STRICT_PACK or STRICT_SPREAD", e.Gang)
		}
		job.Request, job.Gang = nil, &apiv1.Gang{Strategy: strategy, Bundles: []*apiv1.Request{request}}
	}
	return job, job.Validate()
}
