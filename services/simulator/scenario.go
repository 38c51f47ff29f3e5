package simulator

import (
	"bytes"
	"cmp"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"go.yaml.in/yaml/v4"

	"github.com/tickscale/tickscale/internal/simworld"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

const maxScenarioBytes = 4 << 20

//go:embed builtin/scenario.yaml
var builtinScenario []byte

// BuiltinScenario returns a workload that repeats every two minutes, for the node types of builtin/cluster.yaml.
func BuiltinScenario() *Scenario {
	scenario, err := ParseScenario("the built-in scenario", builtinScenario)
	if err != nil {
		panic(err) // it is part of the binary, and a test reads it
	}
	return scenario
}

// LoadScenario reads a scenario file, as docs/simulator.md describes it.
func LoadScenario(path string) (*Scenario, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxScenarioBytes+1))
	if err != nil {
		return nil, err
	}
	return ParseScenario(path, data)
}

type scenarioFile struct {
	Repeat   time.Duration  `yaml:"repeat"`
	BootTime time.Duration  `yaml:"boot_time"`
	Failures failureRates   `yaml:"failures"`
	Stock    []stockEntry   `yaml:"stock"`
	Preempt  []preemptEntry `yaml:"preempt"`
	Work     []workEntry    `yaml:"work"`
}

// scenarioLines is the same file again, for the line of each part.
type scenarioLines struct {
	Repeat   yaml.Node   `yaml:"repeat"`
	BootTime yaml.Node   `yaml:"boot_time"`
	Failures yaml.Node   `yaml:"failures"`
	Stock    []yaml.Node `yaml:"stock"`
	Preempt  []yaml.Node `yaml:"preempt"`
	Work     []yaml.Node `yaml:"work"`
}

type failureRates struct {
	Throttled  float64 `yaml:"throttled"`
	Unfilled   float64 `yaml:"unfilled"`
	NeverJoins float64 `yaml:"never_joins"`
}

// ParseScenario reads a scenario's text. An error begins with name, and has the line.
func ParseScenario(name string, data []byte) (*Scenario, error) {
	scenario, err := parseScenario(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return scenario, nil
}

func parseScenario(data []byte) (*Scenario, error) {
	if len(data) > maxScenarioBytes {
		return nil, fmt.Errorf("a scenario may have at most %d MiB", maxScenarioBytes>>20)
	}
	var file scenarioFile
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	decoder.KnownFields(true)
	if err := decoder.Decode(&file); errors.Is(err, io.EOF) {
		return nil, errors.New("the file is empty")
	} else if err != nil {
		return nil, err
	}
	var second yaml.Node
	if err := decoder.Decode(&second); !errors.Is(err, io.EOF) {
		return nil, cmp.Or(err, fmt.Errorf("line %d: a scenario is one YAML document", second.Line))
	}
	var lines scenarioLines
	if err := yaml.Unmarshal(data, &lines); err != nil {
		return nil, err
	}
	if err := file.check(&lines); err != nil {
		return nil, err
	}
	s := &Scenario{repeat: file.Repeat, bootTime: file.BootTime, failures: file.Failures}
	err := cmp.Or(addSteps(s, file.Stock, lines.Stock), addSteps(s, file.Preempt, lines.Preempt), addSteps(s, file.Work, lines.Work))
	slices.SortStableFunc(s.steps, func(a, b step) int { return cmp.Compare(a.at, b.at) })
	return s, err
}

func (f *scenarioFile) check(lines *scenarioLines) error {
	if f.Repeat != 0 && f.Repeat < time.Second {
		return fmt.Errorf("line %d: repeat must be at least 1s", lines.Repeat.Line)
	}
	if f.BootTime < 0 {
		return fmt.Errorf("line %d: boot_time is negative", lines.BootTime.Line)
	}
	for _, rate := range []float64{f.Failures.Throttled, f.Failures.Unfilled, f.Failures.NeverJoins} {
		if !(rate >= 0 && rate <= 1) {
			return fmt.Errorf("line %d: each rate of failures must be from 0 to 1", lines.Failures.Line)
		}
	}
	return nil
}

func addSteps[E interface{ step() (step, error) }](s *Scenario, entries []E, lines []yaml.Node) error {
	if i := slices.IndexFunc(lines, func(n yaml.Node) bool { return n.ShortTag() == "!!null" }); i >= 0 {
		return fmt.Errorf("line %d: the entry is empty", lines[i].Line)
	}
	for i, entry := range entries {
		next, err := entry.step()
		if err == nil && (next.at < 0 || s.repeat > 0 && next.at >= s.repeat) {
			err = fmt.Errorf("at is %v; it must not be negative, and must be less than repeat", next.at)
		}
		if err != nil {
			return fmt.Errorf("line %d: %w", lines[i].Line, err)
		}
		s.steps = append(s.steps, next)
	}
	return nil
}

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
			if left > 0 && m.NodeType == e.NodeType && !m.Terminating {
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
