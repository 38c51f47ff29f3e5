package raytest

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/tickscale/tickscale/test/internal/harness"
)

// Options are those of Ray's `.options()`, such as num_cpus or label_selector. Beside them, in_group names a
// group of the driver's to run in.
type Options map[string]any

// Resources are the amounts of a bundle.
type Resources map[string]float64

// Driver is a Ray program that submits what the test says. Tasks and actors run until they are ended, and are
// known by the name of their batch.
type Driver struct {
	folder            string
	commands, answers *os.File
	decoder           *json.Decoder
}

// StartDriver returns once the driver has connected.
func (h *Head) StartDriver(t testing.TB) *Driver {
	t.Helper()
	return h.StartJob(t)
}

// StartJob is StartDriver for a job with metadata, each item as KEY=VALUE.
func (h *Head) StartJob(t testing.TB, metadata ...string) *Driver {
	t.Helper()
	pipe := func() (r, w *os.File) {
		r, w, err := os.Pipe()
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _, _ = r.Close(), w.Close() })
		return r, w
	}
	theirCommands, commands := pipe()
	answers, theirAnswers := pipe()
	d := &Driver{folder: t.TempDir(), commands: commands, answers: answers, decoder: json.NewDecoder(answers)}
	script := harness.Root(t, "test", "internal", "raytest", "driver.py")
	cmd := harness.Command(h.Env, h.Version.Tool(t, "python"), append([]string{script, h.Address, d.folder}, metadata...)...)
	cmd.ExtraFiles = []*os.File{theirCommands, theirAnswers}
	harness.Start(t, "the driver", cmd)
	_ = theirAnswers.Close() // so that the driver's death ends a call
	d.Groups(t)
	return d
}

func call[T any](t testing.TB, d *Driver, command ...any) (answer T) {
	t.Helper()
	if err := json.NewEncoder(d.commands).Encode(command); err != nil {
		t.Fatalf("driver %v: %v", command, err)
	}
	if err := d.answers.SetReadDeadline(time.Now().Add(Patience)); err != nil {
		t.Fatal(err)
	}
	if err := d.decoder.Decode(&answer); err != nil {
		t.Fatalf("driver %v: %v", command, err)
	}
	return answer
}

// Tasks submits tasks, and returns the moment before the first.
func (d *Driver) Tasks(t testing.TB, name string, count int, options Options) time.Time {
	t.Helper()
	return time.UnixMicro(int64(1e6 * call[float64](t, d, "tasks", name, count, options)))
}

// Actors creates actors.
func (d *Driver) Actors(t testing.TB, name string, count int, options Options) {
	t.Helper()
	call[any](t, d, "actors", name, count, options)
}

// Group creates a placement group.
func (d *Driver) Group(t testing.TB, name, strategy string, bundles ...Resources) {
	t.Helper()
	call[any](t, d, "group", name, strategy, bundles)
}

// Request calls request_resources(). With no bundles it lifts the floor.
func (d *Driver) Request(t testing.TB, bundles ...Resources) {
	t.Helper()
	call[any](t, d, "request", append([]Resources{}, bundles...))
}

// Burst runs 1-CPU tasks of a given length to their end.
func (d *Driver) Burst(t testing.TB, count int, each time.Duration) {
	t.Helper()
	call[any](t, d, "burst", count, each.Seconds())
}

// PIDs asks a batch of actors for their process ids, and fails the test if one has died.
func (d *Driver) PIDs(t testing.TB, name string) []int {
	t.Helper()
	return call[[]int](t, d, "pids", name)
}

// Outcome lets a batch of tasks end, and returns the class of the error that one raised, or nothing.
func (d *Driver) Outcome(t testing.TB, name string) string {
	t.Helper()
	return call[string](t, d, "finish", name)
}

// Finish lets a batch of tasks end, and fails the test if one was lost.
func (d *Driver) Finish(t testing.TB, name string) {
	t.Helper()
	if failure := d.Outcome(t, name); failure != "" {
		t.Fatalf("a task of %q failed with %s", name, failure)
	}
}

// Cancel ends the tasks, the actors or the group of each name, whether they run or wait.
func (d *Driver) Cancel(t testing.TB, names ...string) {
	t.Helper()
	for _, name := range names {
		call[any](t, d, "cancel", name)
	}
}

// Groups returns the state of every placement group that the cluster has known, by id.
func (d *Driver) Groups(t testing.TB) map[string]string {
	t.Helper()
	return call[map[string]string](t, d, "groups")
}

// Jobs returns the entrypoint of each of the cluster's jobs.
func (d *Driver) Jobs(t testing.TB) []string {
	t.Helper()
	return call[[]string](t, d, "jobs")
}

// Targets returns the addresses in Ray's Prometheus discovery.
func (d *Driver) Targets(t testing.TB) []string {
	t.Helper()
	return call[[]string](t, d, "targets")
}

// Started returns the machine of each task or actor of these batches that has started.
func (d *Driver) Started(names ...string) (machines []string) {
	for _, name := range names {
		paths, _ := filepath.Glob(filepath.Join(d.folder, name, "[0-9]*")) // the pattern is valid
		for _, path := range paths {
			if machine, err := os.ReadFile(path); err == nil {
				machines = append(machines, string(machine))
			}
		}
	}
	return machines
}

// AwaitStarted waits until that many of these batches have started, and returns their machines.
func (d *Driver) AwaitStarted(t testing.TB, count int, names ...string) (machines []string) {
	t.Helper()
	harness.Eventually(t, Patience, fmt.Sprint(names, " to start"), func() error {
		if machines = d.Started(names...); len(machines) < count {
			return fmt.Errorf("%d of %d have", len(machines), count)
		}
		return nil
	})
	return machines
}
