package cli

import (
	"bytes"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protojson"

	"github.com/tickscale/tickscale/internal/config"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

func steps(t *testing.T, lines ...string) (outputs []*apiv1.StepOutput, err error) {
	t.Helper()
	file, err := config.Parse("c.yaml", []byte("max_workers: 2\navailable_node_types: {a: {resources: {CPU: 4}}}"))
	if err != nil {
		t.Fatal(err)
	}
	var out bytes.Buffer
	err = runSteps(file, strings.NewReader(strings.Join(lines, "\r\n")), &out)
	for line := range strings.Lines(out.String()) {
		outputs = append(outputs, &apiv1.StepOutput{})
		if err := protojson.Unmarshal([]byte(line), outputs[len(outputs)-1]); err != nil {
			t.Fatal(err)
		}
	}
	return outputs, err
}

const firstStep = `{"time":"2025-01-01T00:00:00Z","list":{},"report":{"source":"me","nodes":{},"demand":{"demand":[{"resources":{"CPU":1}}]}}}`

func TestStepTakesAMachineFromItsLaunchToItsEnd(t *testing.T) {
	first, _ := steps(t, firstStep)
	key := first[0].GetLaunch()[0].GetKeys()[0]
	machine := `{"id":"m","node_type":"a","key":"` + key + `"}`
	got, err := steps(t, firstStep,
		`{"time":"2025-01-01T00:00:00Z","results":[{"key":"`+key+`","failure":{"class":"THROTTLED"}}]}`,
		`{"time":"2025-01-01T00:00:05Z"}`,
		`{"time":"2025-01-01T00:00:05Z","results":[{"key":"`+key+`","machine":`+machine+`}],"list":{"machines":[`+machine+`]}}`,
		`{"time":"2025-01-01T00:02:00Z","report":{"source":"me","nodes":{"nodes":[{"id":"m","node_type":"a"}]},"demand":{}}}`,
		`{"time":"2025-01-01T00:07:01Z"}`, // the last report still holds
		`{"time":"2025-01-01T00:07:01Z","report":{"source":"me","nodes":{"nodes":[{"id":"m","status":"DEAD"}]}}}`,
	)
	switch {
	case err != nil || len(got) != 7:
		t.Fatalf("%d lines, and %v", len(got), err)
	case got[1].GetWake().AsTime().Second() != 5 || len(got[2].GetLaunch()) != 1 || got[2].GetLaunch()[0].GetKeys()[0] != key:
		t.Errorf("a throttled launch is not repeated: %v, %v", got[1], got[2])
	case got[4].GetWake() == nil || len(got[5].GetDrain()) != 1 || got[5].GetDrain()[0].GetFrameworkId() != "m":
		t.Errorf("the idle node is not drained: %v, %v", got[4], got[5])
	case len(got[6].GetTerminate()) != 1:
		t.Errorf("the dead node's machine is not ended: %v", got[6])
	}
}

func TestStepNamesTheLineAndTheCauseOfBadInput(t *testing.T) {
	for line, cause := range map[string]string{
		`not json`:                        "syntax error",
		`{}`:                              "time",
		`{"time":"2024-01-01T00:00:00Z"}`: "the time has fallen",
		`{"time":"2025-01-01T00:00:00Z","results":[{"key":"x-0"}]}`:                           "no launch waits",
		`{"time":"2025-01-01T00:00:00Z","report":{"source":"me","nodes":{"base_version":9}}}`: "version 9",
	} {
		if got, err := steps(t, firstStep, line); err == nil || len(got) != 1 || !strings.Contains(err.Error(), "line 2: ") ||
			!strings.Contains(err.Error(), cause) {
			t.Errorf("%s gave %v, want %q", line, err, cause)
		}
	}
}
