package metrics

import (
	"encoding/json"
	"io/fs"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/proto"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

func (s *stage) state(query string) (state pageState) {
	s.t.Helper()
	if response := s.get("/page/state?" + query); json.Unmarshal(response.Body.Bytes(), &state) != nil {
		s.t.Fatalf("%d: %s", response.Code, response.Body)
	}
	return state
}

func TestThePageNeedsNothingFromOutside(t *testing.T) {
	files, err := fs.ReadDir(web, "web")
	if err != nil {
		t.Fatal(err)
	}
	onStage(t, func(t *testing.T, s *stage) {
		for _, file := range files {
			path := strings.TrimSuffix("/page/"+file.Name(), "page/index.html")
			response := s.get(path)
			if response.Code != http.StatusOK || response.Header().Get("Content-Security-Policy") != contentPolicy {
				t.Errorf("%s: %d, %v", path, response.Code, response.Header())
			}
			for _, address := range regexp.MustCompile(`https?://[^"']*`).FindAllString(response.Body.String(), -1) {
				if address != "http://www.w3.org/2000/svg" {
					t.Errorf("%s names %s", path, address)
				}
			}
		}
		for path, want := range map[string]int{"/other": 404, "/page/none.js": 404, "/page/state": 503, "/page/node?id=a": 503} {
			if got := s.get(path).Code; got != want {
				t.Errorf("%s: %d, want %d", path, got, want)
			}
		}
	})
}

func TestNodesAreDrawnAndFiltered(t *testing.T) {
	onStage(t, func(t *testing.T, s *stage) {
		s.show(parse(t, everything))
		a := tile{ID: "a", Look: "busy", Note: "busy, protected", Devices: []int{100, 50}}
		b := tile{ID: "b", Look: "idle", Note: "idle, drifted", Devices: []int{0, 0}}
		c := tile{ID: "c", Look: "leaving", Note: "terminating", Devices: []int{0, 0}}
		for query, want := range map[string][]tile{"": {a, b, c}, "filter=zone%3Db": {a}, "filter=GPU+drift": {b}, "filter=running": {a, b}, "filter=active": {a, b}} {
			if diff := cmp.Diff([]nodeGroup{{Name: "gpu", Count: len(want), Tiles: want}}, s.state(query).Groups); diff != "" {
				t.Errorf("%q: %s", query, diff)
			}
		}
		if body := s.get("/page/node?id=a").Body.String(); !strings.Contains(body, "uses 1.5 of 2 GPU") || !strings.Contains(body, `"zone":"b"`) {
			t.Errorf("node a: %s", body)
		}
		if got := s.get("/page/node?id=none").Code; got != http.StatusNotFound {
			t.Errorf("a node that is gone: %d", got)
		}
	})
}

func TestALargeTypeLeavesRoomForASmallOne(t *testing.T) {
	snapshot := addNodes(addNodes(parse(t, twoTypes), "type_1", strings.Repeat("RUNNING ", 10_000)), "type_2", "RUNNING QUEUED")
	groups := nodeGroups(snapshot, "")
	got := []int{groups[0].Count, len(groups[0].Tiles), groups[1].Count, len(groups[1].Tiles)}
	if want := []int{10_000, mostTiles - 2, 2, 2}; !slices.Equal(got, want) {
		t.Errorf("counts and tiles = %v, want %v", got, want)
	}
}

func TestHistoryIsBoundedAndKeepsABurst(t *testing.T) {
	var h samples
	quiet, burst := parse(t, twoTypes), addNodes(parse(t, twoTypes), "type_2", "RUNNING RUNNING")
	start := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	for minute := range 13 * 60 {
		h.observe(start.Add(time.Duration(minute)*time.Minute), quiet)
	}
	for tick := range 12_000 { // ten a second for twenty minutes
		snapshot := quiet
		if tick >= 300 && tick < 350 {
			snapshot = burst
		}
		h.observe(start.Add(13*time.Hour+time.Duration(tick)*100*time.Millisecond), snapshot)
	}
	fine, coarse := h.chart(false).Samples, h.chart(true).Samples
	if len(fine) != 301 || len(coarse) < 360 || len(coarse) > 362 {
		t.Errorf("%d fine and %d coarse samples", len(fine), len(coarse))
	}
	if !slices.ContainsFunc(coarse, func(s sample) bool { return s.Price == 2 && s.Time.Equal(start.Add(13*time.Hour)) }) {
		t.Error("a burst of five seconds does not stand for its step")
	}
}

func TestAStaleViewIsNotCharted(t *testing.T) {
	onStage(t, func(t *testing.T, s *stage) {
		s.show(parse(t, everything))
		before := s.state("").History.Samples
		if last := before[len(before)-1]; last.Price != 3.3 || last.Resources[0] != (resourceSample{"GPU", 4, 0, 1.5, 9}) {
			t.Errorf("sample = %+v", last)
		}
		s.show(parse(t, everything+`, "stale": true, "stale_reason": "silence"`))
		count := len(s.state("").History.Samples)
		s.pass(time.Minute)
		if state := s.state(""); len(state.History.Samples) != count || !strings.HasPrefix(state.Banners[0], "STALE: silence") {
			t.Errorf("%d samples became %d, with the banners %q", count, len(state.History.Samples), state.Banners)
		}
	})
}

// BenchmarkAt2000Nodes measures each thing that the service does, on nodes of 8 GPUs with 50,000 tasks waiting.
func BenchmarkAt2000Nodes(b *testing.B) {
	snapshot := addNodes(parse(b, everything), "gpu", strings.Repeat("RUNNING ", 2000))
	for _, node := range snapshot.Nodes {
		node.Total = map[string]float64{"CPU": 64, "GPU": 8, "memory": 1 << 39, "object_store_memory": 1 << 37}
		node.Used = map[string]float64{"CPU": 40, "GPU": 6.5}
	}
	for i := range 100 {
		snapshot.Demand = append(snapshot.Demand, &apiv1.Request{Resources: map[string]float64{"CPU": float64(i + 1)}, Count: proto.Int64(500)})
	}
	service := New(Options{})
	for name, path := range map[string]string{"scrape": "/metrics", "page": "/page/state"} {
		b.Run(name, func(b *testing.B) {
			service.newest.Store(&view{snapshot: snapshot, received: time.Now().Add(time.Hour)})
			s := stage{handler: service.Handler()}
			for b.Loop() {
				b.ReportMetric(float64(s.get(path).Body.Len()), "bytes/reply")
			}
		})
	}
	b.Run("history sample", func(b *testing.B) {
		for now := time.Now(); b.Loop(); now = now.Add(fineStep) {
			service.samples.observe(now, snapshot)
		}
	})
}
