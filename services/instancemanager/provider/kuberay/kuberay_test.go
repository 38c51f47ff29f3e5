package kuberay

import (
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	"github.com/tickscale/tickscale/internal/config"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/services/instancemanager/provider"
)

// exchange is one call that the API server expects, by its method and a part of its query or body.
type exchange struct {
	method, part string
	status       int
	answer       string
}

const noPods = `{"kind": "PodList"}`

func scripted(t *testing.T, script ...exchange) *Provider {
	left := make(chan exchange, len(script))
	for _, e := range script {
		left <- e
	}
	close(left)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		e, request := <-left, r.URL.String()+" "+string(body)
		if r.Method != e.method || !strings.Contains(request, e.part) {
			t.Errorf("got %s %s, want %s with %s", r.Method, request, e.method, e.part)
			e.status = http.StatusTeapot
		}
		w.WriteHeader(e.status)
		fmt.Fprint(w, e.answer)
	}))
	t.Cleanup(func() {
		if server.Close(); len(left) > 0 {
			t.Errorf("%d calls were not made", len(left))
		}
	})
	p, err := New(Options{REST: &rest.Config{Host: server.URL}, Namespace: "ns", Name: "c", Log: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func oneRequested() provider.Cluster {
	return provider.Cluster{
		File:   &config.File{Config: &apiv1.Config{ClusterName: "c"}},
		Ledger: &provider.Ledger{ID: "L", Tick: 7, Requested: map[string][]provider.Request{"g": {{Key: "k-0"}}}},
	}
}

func object(generation int, tick, groups string) string {
	return fmt.Sprintf(`{"metadata": {"generation": %d, "annotations": {%q: %q}}, "spec": {"workerGroupSpecs": [%s]}}`, generation, tickAnnotation, tick, groups)
}

func TestPatchThatLosesARaceIsMadeAnew(t *testing.T) {
	p := scripted(t,
		exchange{"GET", "/apis/ray.io/v1/namespaces/ns/rayclusters/c", 200, object(1, "another/99", `{"groupName": "g"}, {"groupName": "x"}`)},
		exchange{"GET", "/api/v1/namespaces/ns/pods", 200, noPods},
		exchange{"PATCH", `{"op":"test","path":"/metadata/generation","value":1}`, 422, ""},
		exchange{"GET", "rayclusters", 200, object(2, "L/7", `{"groupName": "x"}, {"groupName": "g"}`)},
		exchange{"GET", "pods", 200, noPods},
		exchange{"PATCH", `"value":"L/7"},{"op":"add","path":"/spec/workerGroupSpecs/1/replicas","value":1}`, 200, "{}"},
	)
	if outcome, err := p.Launch(t.Context(), oneRequested(), provider.NewCall("k", "g", 1, nil)); err != nil || len(outcome.Results) != 1 {
		t.Errorf("Launch = %v, %v", outcome, err)
	}
}

func TestOlderViewDoesNotPatch(t *testing.T) {
	p := scripted(t, exchange{"GET", "rayclusters", 200, object(1, "L/8", `{"groupName": "g"}`)})
	if _, err := p.Scale(t.Context(), oneRequested()); err != nil {
		t.Error(err)
	}
}

func TestRestoredLedgerPatchesAgain(t *testing.T) {
	var l restoreDetector
	for _, step := range []struct {
		annotation    string
		tick, seconds int
		outdated      bool
	}{
		{"L/9000", 100, 0, true},
		{"L/9000", 200, 10, true},  // too soon
		{"L/9000", 100, 600, true}, // a frozen view
		{"L/9000", 700, 600, false},
		{"L/9001", 701, 601, true}, // another copy is ahead after all
		{"L/701", 701, 602, false},
	} {
		rc, ledger := decode[rayCluster](t, object(1, step.annotation, "")), &provider.Ledger{ID: "L", Tick: uint64(step.tick)}
		if got := l.outdated(rc, ledger, now.Add(time.Duration(step.seconds)*time.Second)); got != step.outdated {
			t.Errorf("%+v: outdated = %v", step, got)
		}
	}
}

func TestScaleAtRestReusesTheList(t *testing.T) {
	p := scripted(t, exchange{"GET", "pods", 200, noPods}, exchange{"GET", "rayclusters", 200, object(1, "", `{"groupName": "g", "replicas": 1}`)})
	_, listErr := p.List(t.Context(), oneRequested())
	if _, err := p.Scale(t.Context(), oneRequested()); err != nil || listErr != nil {
		t.Error(listErr, err)
	}
}

func TestListIsWholeOrAnError(t *testing.T) {
	first := exchange{"GET", "node-type%3Dworker", 200, `{"kind": "PodList", "metadata": {"continue": "more"}, "items": [{"metadata": {"name": "a"}}]}`}
	for name, tc := range map[string]struct {
		second exchange
		want   int
	}{
		"two pages":        {exchange{"GET", "continue=more", 200, `{"kind": "PodList", "items": [{"metadata": {"name": "b"}}]}`}, 2},
		"a failed page":    {exchange{"GET", "", 410, `{"message": "too old"}`}, 0},
		"a cut page":       {exchange{"GET", "", 200, `{"kind": "PodList", "items": [`}, 0},
		"a proxy's answer": {exchange{"GET", "", 200, `{}`}, 0},
	} {
		listing, err := scripted(t, first, tc.second).List(t.Context(), oneRequested())
		if len(listing.Machines) != tc.want || (err != nil) != (tc.want == 0) {
			t.Errorf("%s: List = %v, %v", name, listing, err)
		}
	}
}

func TestRefusalsHaveClasses(t *testing.T) {
	for status, want := range map[int]apiv1.Failure_Class{403: apiv1.Failure_CONFIGURATION, 429: apiv1.Failure_THROTTLED, 500: apiv1.Failure_UNKNOWN_OUTCOME} {
		_, err := scripted(t, exchange{"GET", "", status, `{"message": "its own words"}`}).Launch(t.Context(), oneRequested(), provider.Call{})
		if provider.ClassOf(err) != want || !strings.Contains(fmt.Sprint(err), "its own words") {
			t.Errorf("%d gave %v: %v", status, provider.ClassOf(err), err)
		}
	}
}

func TestScalingDoesNotChangeTheConfig(t *testing.T) {
	p := scripted(t,
		exchange{"GET", "", 200, object(1, "L/1", `{"groupName": "g", "maxReplicas": 2147483647, "replicas": 0}`)},
		exchange{"GET", "", 200, object(2, "L/2", `{"groupName": "g", "maxReplicas": 2147483647, "replicas": 5, "scaleStrategy": {}}`)},
	)
	before, _ := p.Read(t.Context())
	if after, err := p.Read(t.Context()); err != nil || string(before) != string(after) || !strings.Contains(string(after), "2147483647") {
		t.Errorf("read %s and then %s, %v", before, after, err)
	}
}
