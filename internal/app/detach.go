package app

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/tickscale/tickscale/internal/config"
	"github.com/tickscale/tickscale/internal/daemon"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// Detach runs the command line in the background, in place of the copy that it last started in the cluster's data
// directory, and returns the new copy's process id once that is healthy. A bad config leaves the old copy running.
func Detach(ctx context.Context, c Cluster, args []string, timeout time.Duration) (int, error) {
	file, err := c.Provider.load()
	if err == nil && file != nil && !c.DryRun {
		err = checkLaunchable(file)
	}
	if err != nil {
		return 0, BadInput(err)
	}
	if c.DataDir == "" {
		return 0, badInputf("--detach needs a --data-dir")
	}
	pid, err := daemon.Start(ctx, c.DataDir, args, timeout)
	if err != nil {
		return 0, fmt.Errorf("--detach: %w", err)
	}
	return pid, nil
}

func checkLaunchable(file *config.File) error {
	if _, err := FindProvider(file); err != nil {
		return err
	}
	if file.RivalLine != 0 {
		return file.Errorf(file.RivalLine, "head_start_ray_commands: %s", config.RivalAdvice)
	}
	findings := CheckOffline(file)
	if findings.Refusal != nil {
		return findings.Refusal
	}
	return findings.Obstacle
}

// ReportHealth tells the process that has detached this one what it waits for, until it is healthy.
func (p *Process) ReportHealth(self *daemon.Copy) {
	p.add("health", healthReporter{apiv1.NewStateServiceClient(p.local()), self})
}

type healthReporter struct {
	state apiv1.StateServiceClient
	self  *daemon.Copy
}

func (h healthReporter) Run(ctx context.Context) error {
	// The stored config stands in until the file has been read twice, a second apart, and perhaps rejected.
	const period, inARow = 250 * time.Millisecond, 8
	ticks := time.NewTicker(period)
	defer ticks.Stop()
	for healthy := 0; healthy < inARow; healthy++ {
		select {
		case <-ticks.C:
		case <-ctx.Done():
			return nil
		}
		if trouble := h.trouble(ctx); trouble != "" {
			h.self.Report(trouble)
			healthy = -1
		}
	}
	h.self.Report("")
	return nil
}

// trouble is empty if the config is loaded, the framework reports, and the provider can be listed.
func (h healthReporter) trouble(ctx context.Context) string {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	response, err := h.state.GetSnapshot(ctx, &apiv1.GetSnapshotRequest{})
	if err != nil {
		return err.Error()
	}
	snapshot := response.GetSnapshot()
	var troubles []string
	if snapshot.GetStale() {
		troubles = append(troubles, snapshot.GetStaleReason())
	}
	for _, w := range snapshot.GetWarnings() {
		if code := w.GetCode(); code == "config_rejected" || code == "ray_unreachable" {
			troubles = append(troubles, w.GetMessage())
		}
	}
	return strings.Join(troubles, "; ")
}
