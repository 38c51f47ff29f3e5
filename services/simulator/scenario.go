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
	Repeat    time.Duration   `yaml:"repeat"`
	BootTime  time.Duration   `yaml:"boot_time"`
	Failures  failureRates    `yaml:"failures"`
	Stock     []stockEntry    `yaml:"stock"`
	Preempt   []preemptEntry  `yaml:"preempt"`
	Work      []workEntry     `yaml:"work"`
	Offerings []offeringEntry `yaml:"offerings"`
}

// scenarioLines is the same file again, for the line of each part.
type scenarioLines struct {
	Repeat    yaml.Node   `yaml:"repeat"`
	BootTime  yaml.Node   `yaml:"boot_time"`
	Failures  yaml.Node   `yaml:"failures"`
	Stock     []yaml.Node `yaml:"stock"`
	Preempt   []yaml.Node `yaml:"preempt"`
	Work      []yaml.Node `yaml:"work"`
	Offerings []yaml.Node `yaml:"offerings"`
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
	s := &Scenario{repeat: file.Repeat, bootTime: file.BootTime, failures: file.Failures, offerings: map[string]*apiv1.Offering{}}
	for i, entry := range file.Offerings {
		if err := s.addOffering(entry); err != nil {
			return nil, fmt.Errorf("line %d: %w", lines.Offerings[i].Line, err)
		}
	}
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
