package app

import (
	"cmp"
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/tickscale/tickscale/internal/wait"
	"github.com/tickscale/tickscale/services/instancemanager/provider/kuberay"
)

const restartPause = 5 * time.Second

// sidecarOf returns the head Pod if this process is KubeRay's sidecar. One that is given a config file is not.
func (o ProviderOptions) sidecarOf() string {
	if o.Config != "" {
		return ""
	}
	return kuberay.SidecarOf()
}

// UseSidecarDefaults changes nothing unless the process is KubeRay's sidecar. It then finds the head in the same Pod
// and, unless the data directory was chosen, keeps state in the volume that KubeRay mounts at /tmp/ray.
func (c *Cluster) UseSidecarDefaults(dataDirChosen bool) {
	headPod := c.Provider.sidecarOf()
	if headPod == "" {
		return
	}
	c.Ray.Address = cmp.Or(c.Ray.Address, "127.0.0.1:6379")
	if !dataDirChosen {
		c.DataDir = filepath.Join(os.TempDir(), "ray", "tickscale-"+headPod)
		c.spareDataDir = filepath.Join(os.TempDir(), "tickscale-"+headPod)
	}
}

// ledgerDir returns where the ledger goes, or false for memory. A sidecar's state ends with its Pod in any case, so
// it need not insist on a folder that the user's own volume or a read-only root keeps it from writing.
func (c Cluster) ledgerDir(log *slog.Logger) (dir string, stored bool) {
	if c.spareDataDir == "" || c.Store.Endpoints != "" {
		return c.DataDir, true
	}
	for _, dir := range []string{c.DataDir, c.spareDataDir} {
		err := checkWritable(dir)
		if err == nil {
			return dir, true
		}
		log.Warn("cannot keep the ledger in this folder", "dir", dir, "error", err)
	}
	log.Warn("the ledger is kept in memory; give --data-dir a folder that can be written")
	return "", false
}

func checkWritable(dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	probe, err := os.CreateTemp(dir, "probe")
	if err != nil {
		return err
	}
	_, err = probe.Write([]byte{0}) // the disk may be full
	return cmp.Or(err, probe.Close(), os.Remove(probe.Name()))
}

// keepRunning does for a sidecar what Kubernetes will not, since its Pod's restartPolicy is Never.
// It gives up only on bad input, which cannot change while the Pod lives.
func keepRunning(ctx context.Context, log *slog.Logger, run func() error) error {
	for {
		err := run()
		if err == nil || IsBadInput(err) {
			return err
		}
		log.Error("failed; starting again, since nothing restarts a sidecar", "error", err, "pause", restartPause)
		if !wait.For(ctx, restartPause) {
			return nil
		}
	}
}
