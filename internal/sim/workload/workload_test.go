package workload

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	utf16 "golang.org/x/text/encoding/unicode"

	"github.com/tickscale/tickscale/pkg/resources"
)

func describe(w *Workload) string {
	var jobs []string
	for _, job := range w.Jobs {
		jobs = append(jobs, fmt.Sprintf("%v+%v %dx %s", job.Arrival, job.Duration, resources.Count(job.Request), resources.DescribeRequest(job.Request)))
	}
	return strings.Join(jobs, "; ")
}

const plain = "arrival,duration,cpu,gpu,memory,count\n0,90,4,0.5,16GiB,1200\n3600,5400,1,,,1\n"

// sameWork holds ways to write plain.
func sameWork() map[string]string {
	wide, _ := utf16.UTF16(utf16.LittleEndian, utf16.UseBOM).NewEncoder().String(strings.ReplaceAll(plain, ",", "\t"))
	return map[string]string{
		"plain":              plain,
		"Windows":            "\ufeff" + strings.ReplaceAll(plain, "\n", "\r\n"),
		"old Mac":            strings.ReplaceAll(plain, "\n", "\r"),
		"UTF-16 with tabs":   wide,
		"no last line end":   strings.TrimSpace(plain),
		"titles and gaps":    "Caf\xe9 \"cluster\",,\n\n,,\n" + strings.Replace(plain, "\n3600", "\n,,,,,\n# a note\n3600", 1) + ",,,,,\n",
		"German":             "sep=;\nArrival;Duration;CPU;GPU;Memory;Count\n0;90;4;0,5;16 GiB;1.200\n3.600;5.400,00;1;0;0;1\n",
		"Windows-1252":       "arrival;duration;cpu;gpu;memory\xa0(GiB);count;r\xe9f\n0;90;4;0,5;16\xa0GiB;1\xa0200;\xe9\n3\x92600;5400;1;;;1;\n",
		"thousands":          "arrival,duration,cpu,gpu,memory,count\n0,90,4,.5,\"17,179,869,184\",\"1,200\"\n\"3,600\",5.4e3,1,-,-,1.0\n",
		"any order":          "Count, Notes, GPUs, num_cpus, Memory (MiB), Run time [min], arrivalHours\n, x, 0, 1, 0, 90, 1\n1200, y, 0.5, 4, 16384, 1.5, 0\n",
		"units in cells":     "arrival,duration,cpu,gpu,memory,count\n0s,1m30s,4000m,0.5,16Gi,1200\n1 hour,1h 30min,1\n",
		"clock times":        "arrival,duration,cpu,gpu,memory,count\n0:00,0:01:30,4,0.5,16GiB,1200\n1:00,01:30:00,1,,,\n",
		"a resources column": "arrival,duration,resources,count\n0,90,\"CPU=4, GPU=0.5 memory=16 GiB\",1200\n3600,5400,\"{\"\"cpu\"\": 1}\",1\n",
		"ISO dates":          "arrival,end_time,cpu,gpu,memory,count\n2025-03-01T23:30:00Z,2025-03-01 23:31:30,4,0.5,16GiB,1200\n2025-03-02T01:30:00+01:00,2025/3/2 2:00,1,,,\n",
		"US dates":           "arrival,duration,cpu,gpu,memory,count\n3/31/25 11:30 PM,90,4,0.5,16GiB,1200\n4/1/2025 0:30,5400,1,,,\n",
		"day first":          "arrival,duration,cpu,gpu,memory,count\n31/03/2025 23:30,90,4,0.5,16GiB,1200\n01/04/2025 00:30,5400,1,,,\n",
		"month names":        "arrival,duration,cpu,gpu,memory,count\n31-Mar-25 23:30,90,4,0.5,16GiB,1200\n\"April 1, 2025 12:30 am\",5400,1,,,\n",
		"a total":            plain + "Total,5490,5,0.5,,1201\n",
		"Unix times":         "arrival,duration,cpu,gpu,memory,count\n1740000000,90,4,0.5,16GiB,1200\n1740003600,5400,1,,,\n",
	}
}

func TestALostCharacterNeverChangesAFigure(t *testing.T) {
	for given, cause := range map[string]string{
		"arrival,duration,cpu\n0,1\xbdh,1\n":       "not UTF-8",
		"arrival,duration,cpu\n0,5\xb5s,1\n":       "not UTF-8",
		"arrival,duration (\xb5s),cpu\n0,5,1\n":    "not a unit",
		"a\x00r\x00r\x00i\x00v\x00a\x00l\x00,\x00": "UTF-16 without a byte order mark",
	} {
		if _, err := Parse("w.csv", []byte(given), nil); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%q: error = %v, want %q", given, err, cause)
		}
	}
}

func TestReadsTheSameWorkHoweverItIsSaved(t *testing.T) {
	const want = "0s+1m30s 1200x 4 CPU, 0.5 GPU, 16 GiB memory; 1h0m0s+1h30m0s 1x 1 CPU"
	for name, file := range sameWork() {
		if w, err := Parse("w.csv", []byte(file), nil); err != nil {
			t.Errorf("%s: %v", name, err)
		} else if got := describe(w); got != want {
			t.Errorf("%s: got %s", name, got)
		}
	}
}

func TestReadsTheColumnsOfAlibabasTrace(t *testing.T) {
	w, err := Parse("w.csv", []byte(`name,cpu_milli,memory_mib,num_gpu,gpu_milli,gpu_spec,qos,creation_time,deletion_time,scheduled_time
a,2500,1024,1,250,T4|A10,LS,10,100,40
b,1000,0,4,1000,,BE,20,50,
c,1000,0,0,0,,BE,30,30,30
`), nil)
	want := "10s+1m0s 1x 2.5 CPU, 0.25 GPU, 1 GiB memory with model=in(A10,T4); 20s+30s 1x 1 CPU, 4 GPU; 30s+0s 1x 1 CPU"
	if err != nil || describe(w) != want || !slices.Equal(w.Ignored, []string{"qos"}) {
		t.Fatalf("got %v, %v", w, err)
	}
}

func TestReadsOtherResourcesLabelsGangsAndTheStart(t *testing.T) {
	w, err := Parse("w.csv", []byte("job,arrival,duration,resource:Licence,neuron cores,label:zone,gang\n#7,2025-03-01 09:00,1,2,3,!a,strict spread\n"), []string{"neuron_cores"})
	if err != nil {
		t.Fatal(err)
	}
	job := w.Jobs[0]
	needs := job.Request.GetResources()
	if job.Name != "#7" || needs["Licence"] != 2 || needs["neuron_cores"] != 3 || job.Request.GetSelector()["zone"] != "!a" ||
		job.Gang.String() != "STRICT_SPREAD" || w.Start != time.Date(2025, time.March, 1, 9, 0, 0, 0, time.UTC) {
		t.Errorf("got %+v", w)
	}
}

func TestRefusesWithLineAndCause(t *testing.T) {
	const header = "arrival,duration,cpu,gpu,memory,count\n"
	for file, want := range map[string]string{
		"":                                      "w.csv: the file is empty",
		"PK\x03\x04":                            "save the sheet as CSV",
		"when,duration,cpu\n0,1,1\n":            "w.csv: found no header",
		"arrival,cpu\n0,1\n":                    "w.csv:1: there is no duration column",
		"arrival,duration\n0,1\n":               "w.csv:1: no column says what the work needs",
		"arrival,duration,cpu,CPUs\n0,1,1,1\n":  `w.csv:1: columns "cpu" and "CPUs"`,
		"arrival,duration (weeks),cpu\n":        `"weeks" is not a unit`,
		"arrival;duration;cpu\n0;1.500;1\n":     `w.csv:2: duration "1.500": could have a decimal mark or a thousands separator`,
		"arrival,duration,resources\n0,1,GPU\n": "is not a list",
		header:                                  "there is no work",
		header + "\n0,1,NaN\n":                  `w.csv:3: cpu "NaN": is not a number`,
		header + "0,1,1e999\n":                  "is not a number",
		header + "0,1,1.2.3\n":                  "is not a number",
		header + "0,-1,1\n":                     `duration "-1": is negative`,
		header + "0,,1\n":                       "the duration is missing",
		header + ",1,1\n":                       "the arrival is missing",
		header + "soon,1,1\n":                   `arrival "soon": is not a time`,
		header + "0,1:30,1\n":                   "write H:MM:SS",
		header + "0,9999d,1\n":                  "more than 10 years",
		header + "0,1,0\n":                      "needs no resource",
		header + "0,1,1,1.5\n":                  "GPU",
		header + "0,1,1,0,16\n":                 "give a unit",
		header + "0,1,1,0,0,2.5\n":              "is not a whole number",
		header + "0,1,1,0,5,0,1\n":              "the row has 7 cells",
		header + "0,1,\"1\n0,1,1\n":             "w.csv:2: ",
		header + "0,1,1,0,0,1\n5,1,1":           "w.csv:3: the file ends in the middle",
		header + "45730.4,1,1\n45731,1,1\n":     "a spreadsheet's date",
		header + "01/02/2025,1,1\n":             "day or the month first",
		header + "2025-02-30,1,1\n":             "is not a date",
		header + "2025-02-03,1,1\n5,1,1\n":      "w.csv:3: some arrivals are dates",
	} {
		if _, err := Parse("w.csv", []byte(file), nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", file, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, file := range sameWork() {
		f.Add([]byte(file))
	}
	f.Fuzz(func(t *testing.T, file []byte) {
		w, err := Parse("w.csv", file, []string{"x"})
		if err != nil {
			return
		}
		for _, job := range w.Jobs {
			if min(job.Arrival, job.Duration) < 0 || max(job.Arrival, job.Duration) > MaxSpan || resources.ValidateRequest(job.Request) != nil {
				t.Errorf("accepted %+v", job)
			}
		}
	})
}
