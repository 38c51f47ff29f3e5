package raybridge

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/tickscale/tickscale/internal/api/ray"
	"github.com/tickscale/tickscale/internal/wait"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/client"
	"github.com/tickscale/tickscale/services/raybridge/internal/gcs"
	"github.com/tickscale/tickscale/services/raybridge/internal/view"
)

const (
	upkeepPeriod = time.Second
	// checkPeriod is how often the head's settings are read. Ray's own autoscaler writes every 5 seconds.
	checkPeriod = 6 * time.Second
	// rivalMemory is how long after its last write another autoscaler counts as running.
	rivalMemory = 30 * time.Second
	// Ray fails infeasible tasks when it gets the report, so later ones of the same shape need it again.
	repeatInfeasible = 5 * time.Second
	// maxSnapshotSilence is how long the last snapshot is trusted once no newer one comes.
	maxSnapshotSilence = 5 * time.Second
)

var (
	v2FlagKey   = gcs.Key{Namespace: "__autoscaler", Name: "__autoscaler_v2_enabled"}
	v1StatusKey = gcs.Key{Name: "__autoscaling_status"}
	metadataKey = gcs.Key{Namespace: "cluster", Name: "CLUSTER_METADATA"}
	metricsKey  = gcs.Key{Name: "AutoscalerMetricsAddress"}
)

// upkeep is the slow work for one run of the GCS: checks of the head, and what is written back.
type upkeep struct {
	*Service
	gcs        *gcs.Client
	version    string
	registered bool
	checkedAt  time.Time
	wroteAt    time.Time
	snapshot   *apiv1.Snapshot
	snapshotAt time.Time
	v1Drivers  bool // drivers read the lines of Ray's older autoscaler
	herald     view.Herald
	told       []string
	config     *ray.ClusterConfig // as last stored
	configAt   time.Time

	// The last traces of Ray's own autoscalers. One that is there at first may be old; a change is not.
	v2Trace int64
	v1Trace *string
	rivalAt time.Time
}

func (s *Service) keepUp(ctx context.Context) {
	u := &upkeep{}
	var last error
	for pause := shortestPause; wait.For(ctx, pause); pause = min(2*pause, upkeepPeriod) {
		seen := s.lastPoll.Load()
		if seen == nil {
			continue
		}
		if seen.gcs != u.gcs {
			u = &upkeep{Service: s, gcs: seen.gcs, v2Trace: seen.stored.GetLastSeenClusterResourceStateVersion()}
		}
		err := errors.Join(u.check(ctx, seen), u.writeBack(ctx, seen))
		if err != nil && last == nil && ctx.Err() == nil {
			s.log.WarnContext(ctx, "a call to Ray's GCS failed; trying again", "error", err)
		}
		last = err
	}
}

func (u *upkeep) check(ctx context.Context, seen *pollResult) error {
	if trace := seen.stored.GetLastSeenClusterResourceStateVersion(); trace != 0 && trace != u.v2Trace {
		u.v2Trace, u.rivalAt = trace, time.Now()
	}
	rival := ""
	if !u.rivalAt.IsZero() && time.Since(u.rivalAt) < rivalMemory && u.mayWrite() { // a dry run is meant to stand beside it
		rival = "Ray's own autoscaler is running too, and the two would undo each other's work. " +
			"Start the head with --no-monitor, or run tickscale with --dry-run"
	}
	u.warnings.set(warnOtherAutoscaler, rival)
	if time.Since(u.checkedAt) < checkPeriod && u.version != "" {
		return nil
	}
	u.checkedAt = time.Now()
	err := errors.Join(u.describe(ctx, seen), u.checkFlag(ctx), u.checkV1(ctx))
	if u.mayWrite() {
		err = errors.Join(err, sweepFillers(ctx, seen, u.log))
	}
	return err
}

// describe reports the framework. Ray stores its version a moment after the GCS has started.
func (u *upkeep) describe(ctx context.Context, seen *pollResult) error {
	if u.version == "" {
		text, err := u.gcs.Get(ctx, metadataKey)
		if err != nil {
			return err
		}
		var metadata struct {
			Version string `json:"ray_version"`
		}
		_ = json.Unmarshal([]byte(text), &metadata) // the version is for display only
		u.version = view.Clip(metadata.Version, 64)
	}
	return u.reporter.Update(client.View{Framework: framework(u.version, seen.reading.Session)})
}

func (u *upkeep) checkFlag(ctx context.Context) error {
	flag, err := u.gcs.Get(ctx, v2FlagKey)
	if err != nil {
		return err
	}
	u.v1Drivers = flag != "1"
	message := ""
	if flag == "0" {
		message = "the head was started without RAY_enable_autoscaler_v2=1, so `ray status` shows nothing of tickscale; " +
			"scaling is not affected. Set that variable for the next head. On KubeRay never set it, " +
			"since the operator may then reject the cluster: use autoscalerOptions.version: v2, or `tickscale status`"
	}
	u.warnings.set(warnV2Off, message)
	return nil
}

func (u *upkeep) checkV1(ctx context.Context) error {
	trace, err := u.gcs.Get(ctx, v1StatusKey)
	if err != nil {
		return err
	}
	if u.v1Trace != nil && *u.v1Trace != trace {
		u.rivalAt = time.Now()
	}
	u.v1Trace = &trace
	return nil
}

// writeBack makes the GCS hold what the newest snapshot says. It writes only on a difference, so two copies
// of the bridge agree, and a restarted GCS gets its report again.
func (u *upkeep) writeBack(ctx context.Context, seen *pollResult) error {
	if snapshot, _ := u.follower.Latest(); snapshot != u.snapshot {
		u.snapshot, u.snapshotAt = snapshot, time.Now()
	}
	if !u.mayWrite() || time.Since(u.snapshotAt) > maxSnapshotSilence || seen.askedAt.Before(u.wroteAt) {
		return nil
	}
	if !u.registered && u.opts.MetricsAddress != "" {
		if err := u.gcs.Put(ctx, metricsKey, u.opts.MetricsAddress); err != nil {
			return err
		}
		u.registered = true
	}
	return errors.Join(u.storeStatus(ctx, seen), u.storeConfig(ctx, seen), u.tellDrivers(ctx, seen))
}

func (u *upkeep) storeStatus(ctx context.Context, seen *pollResult) error {
	state := view.Status(u.snapshot, seen.reading)
	// Ray takes an equal version. Never raising it leaves Ray's own autoscaler able to report after a roll-back.
	state.AutoscalerStateVersion = seen.stored.GetAutoscalerStateVersion()
	if proto.Equal(state, seen.stored) && !dueAgain(state, u.wroteAt) {
		return nil
	}
	err := u.gcs.Report(ctx, state)
	u.wroteAt = time.Now()
	return err
}

func dueAgain(state *ray.AutoscalingState, wroteAt time.Time) bool {
	return len(state.GetInfeasibleResourceRequests()) > 0 && time.Since(wroteAt) >= repeatInfeasible
}
