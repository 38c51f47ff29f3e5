package snapshotfile_test

import (
	"bytes"
	"encoding/binary"
	"os"
	"strings"
	"testing"
	"unicode/utf16"

	"google.golang.org/protobuf/proto"

	"github.com/tickscale/tickscale/internal/inspect/snapshotfile"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/plan"
)

var refused = map[string]string{
	"":                              "s.json:1: the file is empty",
	"[]":                            "s.json:1: a snapshot is a JSON object",
	"{\"nodes\": [\n{\"id\": \"a\"": "s.json:2: the file ends in the middle",
	"{\"nodes\": [{\"id\": \"a\"},\n{\"id\": \"a\"}]}":                 `s.json:2: nodes[1].id: "a" is repeated`,
	"{\"nodes\": [{\"id\": \"a\",\n\"used\": {\"CPU\": -1}}]}":         `s.json:2: nodes[0].used["CPU"]: is -1, but must`,
	`{"nodes": [{"id": "a", "idle_seconds": "NaN"}]}`:                  "s.json:1: nodes[0].idle_seconds: is NaN, but must",
	`{"availability": {"a": "NaN"}}`:                                   `s.json:1: availability["a"]: is NaN, but must`,
	`{"config": {"max_workers": -2}}`:                                  "s.json:1: config.max_workers: is -2, but must",
	"{\"nodes\": [{\"id\": \"a\",\n\"total\": {\"GPU\": 1e6}}]}":       "s.json:2: nodes[0].total: GPU is 1000000",
	"{\"nodes\": [{\"id\": \"a\",\n\"state\": \"running\"}]}":          `s.json:2: unknown state "running"; did you mean "RUNNING"?`,
	"{\"demand\": [{},\n{\"resources\": {\"CPU\": \"NaN\"}}]}":         `s.json:2: demand[1]: resource "CPU" is NaN`,
	"{\"demand\": [\n{\"count\": -1}]}":                                "s.json:2: demand[0]: count is -1",
	"{\"demand\": [\n{\"count\": 1.5}]}":                               "s.json:2: invalid value",
	"{\"gangs\": [{\"bundles\": [\n{\"selector\": {\"a\": \"!\"}}]}]}": "s.json:2: gangs[0].bundles[0]: selector",
	"{\"gangs\": [\n{\"strategy\": \"TIGHT\"}]}":                       "s.json:2: unknown strategy",
	"{\n\"demands\": []}":                                              `s.json:2: unknown field "demands"; did you mean "demand"?`,
	`{"snapshot": {"nodes": []}}`:                                      "s.json:1: this is not a snapshot",
	`{"later": ` + strings.Repeat("[", 1000):                           "s.json:1: values are nested",
}

func TestBadFilesAreRefusedWithTheLineAndTheCause(t *testing.T) {
	for text, want := range refused {
		if _, _, err := snapshotfile.Parse("s.json", []byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60q: error = %v, want %q", text, err, want)
		}
	}
}

func TestAFileOfTooManyValuesIsRefusedUnread(t *testing.T) {
	data := append([]byte(`{"nodes": [{"devices": [{"used": [`), bytes.Repeat([]byte("0,"), 20_000_001)...)
	if _, _, err := snapshotfile.Parse("s.json", data); err == nil || !strings.Contains(err.Error(), "more than 20000000 values") {
		t.Errorf("error = %v", err)
	}
}

func TestAFileFromALaterVersionIsReadWithWarnings(t *testing.T) {
	s, warnings, err := snapshotfile.Parse("s.json", []byte("{\"weather\": {\"sky\": [1]},\n\"nodes\": [{\"id\": \"a\", \"state\": \"HIBERNATING\"}]}"))
	if err != nil || len(warnings) != 2 || !strings.HasPrefix(warnings[1], "s.json:2: warning") {
		t.Fatalf("warnings = %q, error = %v", warnings, err)
	}
	if _, known := apiv1.Node_State_name[int32(s.GetNodes()[0].GetState())]; known {
		t.Errorf("an unknown state is read as %v", s.GetNodes()[0].GetState())
	}
}

func TestALayoutThatIsIgnoredGetsAWarning(t *testing.T) {
	_, warnings, err := snapshotfile.Parse("s.json", []byte("{\"nodes\": [{\"id\": \"a\", \"devices\": [\n{\"resource\": \"gpu\"}]}]}"))
	if err != nil || len(warnings) != 1 || !strings.HasPrefix(warnings[0], `s.json:2: warning: "gpu" is no device`) {
		t.Errorf("warnings = %q, error = %v", warnings, err)
	}
}

func TestEveryEncodingOfAWrittenFileGivesTheSamePlan(t *testing.T) {
	original, _, err := snapshotfile.Load("testdata/snapshot.json")
	if err != nil {
		t.Fatal(err)
	}
	want := plan.Decide(original, plan.Options{Explain: true})
	var file bytes.Buffer
	if err := snapshotfile.Write(&file, original); err != nil || !strings.Contains(file.String(), `"idle_seconds": 600`) {
		t.Fatalf("error = %v, file:\n%s", err, &file)
	}
	wide, _ := binary.Append(nil, binary.LittleEndian, utf16.Encode([]rune("\ufeff"+file.String())))
	for name, data := range map[string][]byte{"plain": file.Bytes(), "BOM": []byte("\ufeff" + file.String()), "UTF-16": wide} {
		s, _, err := snapshotfile.Parse(name, data)
		if got := plan.Decide(s, plan.Options{Explain: true}); err != nil || !proto.Equal(got, want) || len(got.GetTerminate()) != 1 {
			t.Errorf("%s: plan = %v (%v), want %v", name, got, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	sample, err := os.ReadFile("testdata/snapshot.json")
	if err != nil {
		f.Fatal(err)
	}
	f.Add(sample)
	for text := range refused {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		s, _, err := snapshotfile.Parse("s.json", data)
		if err == nil {
			plan.Decide(s, plan.Options{Explain: true})
		} else if !strings.HasPrefix(err.Error(), "s.json:") {
			t.Errorf("the error does not name the file: %v", err)
		}
	})
}
