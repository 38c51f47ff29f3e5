package simulator

import (
	"strings"
	"testing"
	"time"

	"github.com/tickscale/tickscale/internal/sim/simworld"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

var badScenarios = map[string]string{
	"":                           "empty",
	"boot_time: 1s\njobs: []":    "line 2",
	"boot_time: soon":            "line 1",
	"boot_time: 5":               "line 1",
	"\nboot_time: -1s":           "line 2: boot_time is negative",
	"repeat: 1ms":                "line 1: repeat",
	"failures: {unfilled: .nan}": "line 1: each rate",
	"repeat: 1m\n---\nwork: []":  "one YAML document",
	"stock:\n- {machines: 1}":    "line 2: stock needs a node_type",
	"preempt:\n- {node_type: a}": "line 2: preempt needs",
	"work:\n- {count: 1}":        "line 2: work needs resources",
	"work:\n- \n- {count: 1}":    "line 2: the entry is empty",
	"work:\n- {resources: {CPU: 1}}\n- {resources: {CPU: -1}}": "line 3",
	"work:\n- {resources: {CPU: 1}, count: -1}":                "line 2",
	"work:\n- {resources: {CPU: 1}, count: 1.5}":               "line 2",
	"work:\n- {resources: {CPU: 1}, gang: LOOSE}":              `line 2: gang is "LOOSE"`,
	"work:\n- {resources: {CPU: 1}, selector: {a: 'in(b'}}":    "line 2",
	"repeat: 1m\nwork:\n- {at: 1m, resources: {CPU: 1}}":       "line 3: at is 1m0s",
}

func TestBadScenarioNamesFileLineAndCause(t *testing.T) {
	for text, want := range badScenarios {
		_, err := ParseScenario("s.yaml", []byte(text))
		if err == nil || !strings.HasPrefix(err.Error(), "s.yaml: ") || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want an error with %q", text, err, want)
		}
	}
}

func TestScenarioRepeatsWithoutPilingUp(t *testing.T) {
	p, w := player{scenario: BuiltinScenario()}, simworld.New(simworld.Options{})
	start := time.Now()
	for now := start; now.Sub(start) < time.Hour; now, _ = p.next() {
		p.play(w, now)
	}
	if got, want := w.Counts().Waiting, int64(96+12+2+6); got != want {
		t.Errorf("%d pieces wait, want one round's %d", got, want)
	}
}

func TestScenarioSetsStockPreemptsAndFails(t *testing.T) {
	scenario, err := ParseScenario("s", []byte(`
failures: {never_joins: 1}
stock: [{node_type: a, machines: 2}, {at: 2s, node_type: a}]
preempt: [{at: 1s, node_type: a, machines: 1}]`))
	if err != nil {
		t.Fatal(err)
	}
	p, w := player{scenario: scenario}, simworld.New(simworld.Options{Fate: scenario.fate})
	now := time.Now()
	for i, step := range []struct {
		keys []string
		want int
	}{{[]string{"1", "2", "3"}, 2}, {nil, 1}, {[]string{"4", "5", "6"}, 4}} {
		p.play(w, now)
		w.Launch(now, &apiv1.LaunchRequest{NodeType: "a", Keys: step.keys})
		if got := w.Counts().Machines; got != step.want || len(w.Nodes()) != 0 {
			t.Errorf("at %ds: %d machines and %d nodes, want %d and 0", i, got, len(w.Nodes()), step.want)
		}
		now = now.Add(time.Second)
	}
}

func FuzzParseScenario(f *testing.F) {
	f.Add(builtinScenario)
	for text := range badScenarios {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		scenario, err := ParseScenario("s", data)
		if err != nil {
			return
		}
		p, w, now := player{scenario: scenario}, simworld.New(simworld.Options{}), time.Now()
		for range scenario.steps {
			p.play(w, now)
			now, _ = p.next()
		}
		if w.Counts().Waiting < 0 {
			t.Errorf("%d pieces wait", w.Counts().Waiting)
		}
	})
}
