package raybridge

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"encoding/json"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/tickscale/tickscale/internal/api/ray"
	"github.com/tickscale/tickscale/internal/wait"
	"github.com/tickscale/tickscale/services/raybridge/internal/gcs"
	"github.com/tickscale/tickscale/services/raybridge/internal/view"
)

const (
	ownNamespace = "tickscale"
	// fillerLife is long enough for a raylet to notice its filler and pass its queue on.
	fillerLife = 1500 * time.Millisecond
	// recordLife is when any copy of the bridge may take a push for crashed.
	recordLife     = 10 * time.Second
	cleanUpTimeout = 3 * time.Second
)

// fillerKey holds the record of the one push that may run. It lives in the GCS, so it lasts exactly as long
// as the groups can, and it keeps two copies of the bridge from pushing at once.
var fillerKey = gcs.Key{Namespace: ownNamespace, Name: "filler_groups"}

type fillerRecord struct {
	Groups  []string  `json:"groups"`
	Expires time.Time `json:"expires"`
}

// pusher creates filler groups and removes them again.
type pusher struct {
	gcs *gcs.Client
	job []byte
}

func (p *pusher) push(ctx context.Context, fillers []view.Filler) (err error) {
	if p.job == nil {
		if p.job, err = p.gcs.NextJobID(ctx); err != nil {
			return err
		}
	}
	// Each push registers the job anew, because a group of a job that the GCS has lost would abort it.
	if err := p.gcs.AddJob(ctx, p.job, ownNamespace, "tickscale --ray-unstick-gpus"); err != nil {
		return err
	}
	record := fillerRecord{Expires: time.Now().Add(recordLife)}
	for range fillers {
		var random [8]byte
		_, _ = rand.Read(random[:]) // never fails
		record.Groups = append(record.Groups, view.FillerID(random, p.job))
	}
	text, err := json.Marshal(record)
	if err != nil {
		return err
	}
	if claimed, err := p.gcs.Claim(ctx, fillerKey, string(text)); err != nil {
		return err
	} else if !claimed {
		wait.For(ctx, fillerLife) // another copy pushes, or a crashed one has left its fillers
		return nil
	}
	defer func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanUpTimeout)
		defer cancel()
		err = errors.Join(err, removeRecorded(ctx, p.gcs, record))
	}()
	for i, filler := range fillers {
		if err := p.gcs.CreateGroup(ctx, groupOf(filler, record.Groups[i], p.job)); err != nil {
			return err
		}
	}
	wait.For(ctx, fillerLife)
	return nil
}

func groupOf(filler view.Filler, id string, job []byte) *ray.PlacementGroupSpec {
	group := &ray.PlacementGroupSpec{PlacementGroupId: mustDecode(id), CreatorJobId: job, IsDetached: true}
	for i, share := range filler.Shares {
		group.Bundles = append(group.Bundles, &ray.Bundle{
			BundleId:      &ray.Bundle_Identifier{PlacementGroupId: group.GetPlacementGroupId(), BundleIndex: int32(i)},
			UnitResources: map[string]float64{filler.Resource: share},
			LabelSelector: map[string]string{"ray.io/node-id": filler.NodeID},
		})
	}
	return group
}

// mustDecode is for ids that view has made or checked.
func mustDecode(id string) []byte {
	raw, _ := hex.DecodeString(id)
	return raw
}

// removeRecorded keeps the record unless every group is gone.
func removeRecorded(ctx context.Context, cluster *gcs.Client, record fillerRecord) error {
	if err := removeFillers(ctx, cluster, record.Groups); err != nil {
		return err
	}
	return cluster.Delete(ctx, fillerKey)
}

// removeFillers never touches a user's group, whatever a record says.
func removeFillers(ctx context.Context, cluster *gcs.Client, ids []string) error {
	for _, id := range ids {
		if view.IsFiller(id) {
			if err := cluster.RemoveGroup(ctx, mustDecode(id)); err != nil {
				return err
			}
		}
	}
	return nil
}

// sweepFillers removes what a crashed push has left: the groups of an expired record, and those of no record.
func sweepFillers(ctx context.Context, seen *pollResult, log *slog.Logger) error {
	text, err := seen.gcs.Get(ctx, fillerKey)
	if err != nil {
		return err
	}
	var record fillerRecord
	if text != "" && (json.Unmarshal([]byte(text), &record) != nil || record.expired()) {
		log.WarnContext(ctx, "removing the filler groups of a push that did not finish", "groups", len(record.Groups))
		if err := removeRecorded(ctx, seen.gcs, record); err != nil {
			return err
		}
	}
	strays := slices.DeleteFunc(slices.Clone(seen.reading.Fillers), func(id string) bool { return slices.Contains(record.Groups, id) })
	return removeFillers(ctx, seen.gcs, strays)
}

// expired is true also of a record from a clock that is far ahead.
func (r fillerRecord) expired() bool {
	left := time.Until(r.Expires)
	return left < 0 || left > 2*recordLife
}
