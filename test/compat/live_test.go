package compat

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"
)

func TestRunningServer(t *testing.T) {
	addresses := freeAddresses(t, 3)
	server, web, simulator := addresses[0], addresses[1], addresses[2]
	start(t, "serve", "simulator", "--listen", simulator, "--address", server, "--scenario", "testdata/scenario.yaml")
	start(t, "up", "--config", configFor(t, simulator), "--listen", server, "--http", web)

	// The cluster is then at rest, so what it shows does not depend on the moment.
	var metrics string
	await(t, "one worker runs and one request is unmet", func() bool {
		_, metrics = get(t, web, "/metrics")
		return atRest(metrics)
	})

	found := facts{}
	found.addMetrics(metrics)
	for _, route := range []string{"/", "/healthz", "/readyz", "/metrics"} {
		// A route that is there may say for a moment that the server is not ready.
		if status, _ := get(t, web, route); status == http.StatusOK || status == http.StatusServiceUnavailable {
			found.add("route GET", route)
		}
	}
	ask := func(args ...string) []byte { return run(t, append(args, "--address", server, "--output", "json")...) }
	var snapshot struct{ Nodes []struct{ ID string } }
	if err := json.Unmarshal(ask("snapshot"), &snapshot); err != nil || len(snapshot.Nodes) != 1 {
		t.Fatalf("the snapshot has %d nodes, want 1: %v", len(snapshot.Nodes), err)
	}
	worker := snapshot.Nodes[0].ID
	// These print the API's messages, whose keys `buf breaking` holds. The top ones show which message it is.
	for _, call := range [][]string{
		{"health"}, {"status"}, {"snapshot"}, {"pause"}, {"resume"}, {"protect", worker}, {"unprotect", worker}, {"retire", worker},
	} {
		var keys map[string]any
		if err := json.Unmarshal(ask(call...), &keys); err != nil {
			t.Fatal(err)
		}
		for key := range keys {
			found.add("json", call[0], "."+key)
		}
	}
	found.hold(t, "server")
}

func atRest(metrics string) bool {
	for _, series := range []string{
		`tickscale_resource_used\{resource="CPU"\} 4`,
		`tickscale_waiting_requests 1`,
		`tickscale_unmet_requests\{cause="\w+"\} 1`,
		`tickscale_demand_to_join_seconds_count [1-9]`,
		`tickscale_stale 0`,
	} {
		if !regexp.MustCompile("(?m)^" + series + "$").MatchString(metrics) {
			return false
		}
	}
	return true
}

var (
	// The go_ and process_ metrics are the client library's, and vary with the system.
	typeLine   = regexp.MustCompile(`(?m)^# TYPE ((?:tickscale|grpc_server)_\w+) (\w+)$`)
	seriesLine = regexp.MustCompile(`(?m)^((?:tickscale|grpc_server)_\w+)\{(.*)\} `)
	labelPair  = regexp.MustCompile(`(\w+)="[^"]*"`)
)

// addMetrics adds each metric's type and the names of its labels.
func (f facts) addMetrics(text string) {
	for _, match := range typeLine.FindAllStringSubmatch(text, -1) {
		f.add("metric", match[1], "is a", match[2])
	}
	for _, match := range seriesLine.FindAllStringSubmatch(text, -1) {
		for _, label := range labelPair.FindAllStringSubmatch(match[2], -1) {
			f.add("metric", match[1], "has the label", label[1])
		}
	}
}

func configFor(t *testing.T, simulator string) string {
	t.Helper()
	text, err := os.ReadFile("testdata/cluster.yaml")
	if err != nil {
		t.Fatal(err)
	}
	path := filepath.Join(t.TempDir(), "cluster.yaml")
	if err := os.WriteFile(path, bytes.ReplaceAll(text, []byte("SIMULATOR"), fmt.Appendf(nil, "%q", simulator)), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// freeAddresses picks ports below those that the system hands out, so that no other test is given one meanwhile.
func freeAddresses(t *testing.T, n int) (addresses []string) {
	t.Helper()
	for port := 20_000 + os.Getpid()%1000*10; len(addresses) < n; port++ {
		address := net.JoinHostPort("127.0.0.1", strconv.Itoa(port))
		if listener, err := net.Listen("tcp", address); err == nil {
			listener.Close()
			addresses = append(addresses, address)
		} else if port > 32_000 {
			t.Fatal(err)
		}
	}
	return addresses
}

// start runs a server until the test ends, and shows its log if the test fails.
func start(t *testing.T, args ...string) {
	t.Helper()
	var log bytes.Buffer
	cmd := command(t.Context(), t, append(args, "--data-dir", t.TempDir())...)
	cmd.Stderr = &log
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = cmd.Wait() // the end of the test has killed it
		if t.Failed() {
			t.Logf("tickscale %s:\n%s", strings.Join(args, " "), &log)
		}
	})
}

// get returns the status 0 if there is no whole answer.
func get(t *testing.T, address, route string) (status int, body string) {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+address+route, nil)
	if err != nil {
		t.Fatal(err)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, ""
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	if err != nil {
		return 0, ""
	}
	return response.StatusCode, string(data)
}

func await(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}
