package kuberay

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tickscale/tickscale/services/instancemanager/provider"
)

// tickAnnotation holds the ledger and tick that the last patch was made from, so that no older view can undo it.
const tickAnnotation = "tickscale.io/tick"

// rayCluster is the part of a RayCluster that scaling needs.
type rayCluster struct {
	Metadata struct {
		UID, ResourceVersion string
		Generation           int64
		Annotations          map[string]string
	}
	Spec struct {
		Suspend, EnableInTreeAutoscaling bool
		WorkerGroupSpecs                 []group
	}
	Status struct{ Conditions []condition }
}

type group struct {
	GroupName                         string
	Replicas, MinReplicas, NumOfHosts int
	MaxReplicas                       *int
	Suspend                           bool
	ScaleStrategy                     struct{ WorkersToDelete []string }
}

type condition struct{ Type, Status, Reason, Message string }

func find(conditions []condition, kind, status string) (condition, bool) {
	i := slices.IndexFunc(conditions, func(c condition) bool { return c.Type == kind && c.Status == status })
	if i < 0 {
		return condition{}, false
	}
	return conditions[i], true
}

func (g group) hosts() int { return max(1, g.NumOfHosts) }

func (g group) maxReplicas() int {
	if g.MaxReplicas == nil {
		return math.MaxInt32
	}
	return *g.MaxReplicas
}

func (g group) names(pod string) bool { return slices.Contains(g.ScaleStrategy.WorkersToDelete, pod) }

// patchedAfter says whether the spec was last set from a later tick of this ledger.
func (rc *rayCluster) patchedAfter(ledger *provider.Ledger) bool {
	digits, ours := strings.CutPrefix(rc.Metadata.Annotations[tickAnnotation], ledger.ID+"/")
	tick, err := strconv.ParseUint(digits, 10, 64)
	return ours && err == nil && tick > ledger.Tick
}

// An old snapshot soon catches up with the annotation. A ledger that stays behind it for this long, while it goes on
// ticking, has been restored from a backup, and may patch again.
const (
	restoredAfter      = 30 * time.Second
	restoredAfterTicks = 20
)

// restoreDetector remembers when, and at which tick, the ledger was first behind the annotation's present value.
type restoreDetector struct {
	annotation string
	tick       uint64
	since      time.Time
}

// outdated says whether the ledger is an older snapshot than the last patch was made from, and so must not patch.
func (l *restoreDetector) outdated(rc *rayCluster, ledger *provider.Ledger, now time.Time) bool {
	if !rc.patchedAfter(ledger) {
		return false
	}
	if annotation := rc.Metadata.Annotations[tickAnnotation]; annotation != l.annotation {
		*l = restoreDetector{annotation, ledger.Tick, now}
	}
	return now.Sub(l.since) < restoredAfter || ledger.Tick < l.tick+restoredAfterTicks
}

// operation is one step of a JSON Patch.
type operation struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value any    `json:"value"`
}

// patchOf tests the generation, which any edit of the spec raises and the operator's writes of the status do not.
func patchOf(rc *rayCluster, ledger *provider.Ledger, changes []change) []operation {
	ops := []operation{{"test", "/metadata/uid", rc.Metadata.UID}, {"test", "/metadata/generation", rc.Metadata.Generation}}
	if len(rc.Metadata.Annotations) == 0 {
		// Adding the map would replace one that has appeared since.
		ops = append(ops,
			operation{"test", "/metadata/resourceVersion", rc.Metadata.ResourceVersion},
			operation{"add", "/metadata/annotations", struct{}{}})
	}
	ops = append(ops, operation{"add", "/metadata/annotations/" + strings.ReplaceAll(tickAnnotation, "/", "~1"), fmt.Sprintf("%s/%d", ledger.ID, ledger.Tick)})
	for _, c := range changes {
		path := "/spec/workerGroupSpecs/" + strconv.Itoa(c.index)
		ops = append(ops,
			operation{"add", path + "/replicas", c.replicas},
			operation{"add", path + "/scaleStrategy", map[string][]string{"workersToDelete": append([]string{}, c.toDelete...)}})
	}
	return ops
}
