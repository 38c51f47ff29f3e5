//go:build e2e

package ray_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/tickscale/tickscale/test/internal/harness"
	"github.com/tickscale/tickscale/test/internal/raytest"
)

const (
	trials = 20
	// raysLoop is the pause between two rounds of Ray's autoscaler.
	raysLoop = 5 * time.Second
)

// BenchmarkLaunch times the way from the submission of a task to the request for its node.
// Each trial asks for a resource of its own, which only a new node of one type has. No node boots, so the cluster stays cold.
func BenchmarkLaunch(b *testing.B) {
	for _, pull := range []time.Duration{time.Second, 100 * time.Millisecond} {
		b.Run(fmt.Sprint("pull=", pull), func(b *testing.B) {
			var rays float64
			b.Run("ray", func(b *testing.B) {
				head := startRays(b, heldProvider, pull, typesOf("cold"))
				rays = measure(b, head.StartDriver(b), "cold", func(nodeType string) (time.Time, error) { return raysLaunch(head, nodeType) })
			})
			for _, kind := range []string{"cold", "warm"} {
				b.Run("tickscale-"+kind, func(b *testing.B) {
					head, ts := startOurs(b, pull, typesOf(kind))
					ts.HoldWorkers(b)
					driver := head.StartDriver(b)
					if kind == "warm" {
						startFullNode(b, head, driver, kind)
					}
					ours := measure(b, driver, kind, func(nodeType string) (time.Time, error) { return ourLaunch(ts, nodeType) })
					if rays > 0 {
						b.ReportMetric(rays/ours, "x-ray")
					}
				})
			}
		})
	}
}

func typeName(kind string, trial int) string { return fmt.Sprintf("%s%02d", kind, trial) }

func typesOf(kind string) object {
	types := object{}
	for trial := range trials + 1 {
		types[typeName(kind, trial)] = nodeType(typeName(kind, trial), 0)
	}
	return types
}

// startFullNode adds a node that could run every trial's task if it were not full, so that the bridge's window applies.
func startFullNode(b *testing.B, head *raytest.Head, driver *raytest.Driver, kind string) {
	all := raytest.Resources{}
	for name := range typesOf(kind) {
		all[name] = 1
	}
	text, err := json.Marshal(all)
	if err != nil {
		b.Fatal(err)
	}
	head.StartWorker(b, "full", "by-hand", "--num-cpus=0", "--resources="+string(text))
	driver.Actors(b, "resident", 1, raytest.Options{"num_cpus": 0, "resources": all})
	driver.AwaitStarted(b, 1, "resident")
}

// measure returns the mean in milliseconds. A launch marks the phase of the autoscaler's loop and of Ray's pull, so
// the pauses after each spread the submissions evenly over both. Trial 0 only sets the phase.
func measure(b *testing.B, driver *raytest.Driver, kind string, launchOf func(nodeType string) (time.Time, error)) float64 {
	var times []float64
	var launched time.Time
	for trial := range trials + 1 {
		name := typeName(kind, trial)
		_, offset := math.Modf(float64(trial) * math.Phi)
		time.Sleep(time.Until(launched.Add(time.Second + time.Duration((float64(trial-1)+offset)/trials*float64(raysLoop)))))
		submitted := driver.Tasks(b, name, 1, raytest.Options{"num_cpus": 0, "resources": raytest.Resources{name: 1}})
		harness.Eventually(b, raytest.Patience, "the launch of "+name, func() (err error) {
			launched, err = launchOf(name)
			return err
		})
		driver.Cancel(b, name)
		if trial > 0 {
			times = append(times, float64(launched.Sub(submitted))/float64(time.Millisecond))
		}
	}
	var mean float64
	for _, ms := range times {
		mean += ms / trials
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(mean, "mean-ms")
	b.ReportMetric(slices.Min(times), "min-ms")
	b.ReportMetric(slices.Max(times), "max-ms")
	return mean
}

// raysLaunch finds the moment at which Ray's autoscaler marked an instance as requested, just before its call to the provider.
func raysLaunch(head *raytest.Head, nodeType string) (time.Time, error) {
	log, err := os.ReadFile(filepath.Join(head.Dir, "session_latest", "logs", "monitor.log"))
	if err != nil {
		return time.Time{}, err
	}
	match := regexp.MustCompile(`(?m)^(\S+ [\d:,]+)\s.*QUEUED->REQUESTED.*` + nodeType).FindSubmatch(log)
	if match == nil {
		return time.Time{}, fmt.Errorf("Ray's monitor has logged no launch:\n%s", log[max(0, len(log)-2000):])
	}
	return time.Parse("2006-01-02 15:04:05,000", string(match[1]))
}

// ourLaunch finds the moment at which the process provider was called, which it records with the worker.
func ourLaunch(ts *raytest.Tickscale, nodeType string) (time.Time, error) {
	paths, err := filepath.Glob(filepath.Join(ts.DataDir, "workers", "live", "*", "spec.json"))
	for _, path := range paths {
		var worker struct {
			NodeType string    `json:"node_type"`
			Created  time.Time `json:"created"`
		}
		if text, err := os.ReadFile(path); err == nil && json.Unmarshal(text, &worker) == nil && worker.NodeType == nodeType {
			return worker.Created, nil
		}
	}
	return time.Time{}, errors.Join(err, errors.New("the provider has no such worker"))
}
