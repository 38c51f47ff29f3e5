package raybridge

import (
	"bytes"
	"context"
	"encoding/hex"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/tickscale/tickscale/internal/api/ray"
	"github.com/tickscale/tickscale/internal/policy"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/services/raybridge/internal/census"
	"github.com/tickscale/tickscale/services/raybridge/internal/gcs"
	"github.com/tickscale/tickscale/services/raybridge/internal/view"
)

const (
	// lastCall is how long before a deadline work is moved whether or not it has room. A replica can then still answer
	// the requests that it has.
	lastCall = 20 * time.Second
	// endAgainAfter is how long an actor gets to act on its end before it is told again.
	endAgainAfter = 30 * time.Second
	// replacedWithin is how long Serve may take to notice a dead replica. If it starts none by then, it wants none.
	replacedWithin = time.Minute
	// startingCalls is how many calls Serve makes of a replica until its constructor has returned, the first included.
	startingCalls = 3
	// assumeServingAfter stands in for a raylet that does not say how far a new replica has come.
	assumeServingAfter = 5 * time.Minute
	// movesPerRound bounds the actors that are ended at once.
	movesPerRound = 16
)

// hookKey holds the id of the controller in which the Serve hook runs.
var hookKey = gcs.Key{Namespace: ownNamespace, Name: "serve_hook"}

// lastMove is the newest move in a deployment. The GCS holds it, so that a second or a restarted bridge waits for it too.
type lastMove struct {
	Version int    `json:"version"`
	Replica string `json:"replica"`
	// Newest is when the newest replica of that time had started, on the GCS's clock.
	Newest time.Time `json:"newest"`
}

func moveKey(deployment string) gcs.Key {
	return gcs.Key{Namespace: ownNamespace, Name: "last_move/" + deployment}
}

// mover ends the movable actors on draining nodes, so that Ray or Serve starts them elsewhere.
type mover struct {
	*survey
	snapshot   *apiv1.Snapshot
	snapshotAt time.Time
	endedAt    map[string]time.Time // by actor
	since      map[string]time.Time // by actor: when we first found it dead, or its raylet silent
}

// move is a piece that may be moved now.
type move struct {
	node   *apiv1.Node
	piece  *apiv1.Work
	urgent bool
}

func (s *survey) moveWork(ctx context.Context) {
	m := &mover{survey: s, endedAt: map[string]time.Time{}, since: map[string]time.Time{}}
	s.eachRound(ctx, "moves", m.round)
}

func (m *mover) round(ctx context.Context, r *view.Reading) error {
	if snapshot, _ := m.follower.Latest(); snapshot != m.snapshot {
		m.snapshot, m.snapshotAt = snapshot, time.Now()
	}
	var inSync bool
	m.with(func(c *census.Census) { inSync = c.InSync() })
	if !inSync || !m.mayWrite() || m.snapshot.GetPaused() || m.snapshot.GetStale() || time.Since(m.snapshotAt) > maxSnapshotSilence {
		return nil
	}
	maps.DeleteFunc(m.endedAt, func(_ string, at time.Time) bool { return time.Since(at) > endAgainAfter })
	moves, err := m.due(ctx, r)
	if len(moves) == 0 {
		clear(m.since)
	}
	errs, asked, before := []error{err}, map[string]bool{}, len(m.endedAt)
	for _, next := range moves {
		switch pool := next.piece.GetPool(); {
		case len(m.endedAt)-before >= movesPerRound:
		case pool == "":
			errs = append(errs, m.end(ctx, next, next.piece.GetId()))
		case next.urgent || !asked[pool]:
			asked[pool] = true
			errs = append(errs, m.moveReplica(ctx, next))
		}
	}
	return errors.Join(errs...)
}

// due lists the movable actors on draining nodes that have room elsewhere, or whose time is up. Tasks and bundles
// cannot be told to go: they start again elsewhere once their machine is ended.
func (m *mover) due(ctx context.Context, r *view.Reading) (moves []move, err error) {
	var clouds map[string]time.Time
	for _, node := range m.snapshot.GetNodes() {
		raylet := r.Node(node.GetFrameworkId())
		if node.GetState() != policy.Stopping || node.GetInstance() == nil || node.GetProtected() || raylet == nil ||
			raylet.Reported.GetStatus() != apiv1.ReportedNode_DRAINING || !slices.ContainsFunc(node.GetWork(), (*apiv1.Work).GetMovable) {
			continue
		}
		var deadline time.Time
		if ours := node.GetInstance().GetDrain().GetDeadline(); ours != nil {
			deadline = ours.AsTime()
		}
		if node.GetInstance().GetFailure() != nil { // it drains unasked
			if clouds == nil {
				clouds, err = m.gcs.Deadlines(ctx)
			}
			if theirs, has := clouds[raylet.ID()]; has && (deadline.IsZero() || theirs.Before(deadline)) {
				deadline = theirs
			}
		}
		urgent := !deadline.IsZero() && time.Until(deadline) < lastCall
		for _, piece := range node.GetWork() {
			isActor := piece.GetKind() == apiv1.Work_ACTOR || piece.GetKind() == apiv1.Work_REPLICA
			if piece.GetMovable() && isActor && (urgent || policy.HasRoom(node, piece)) {
				moves = append(moves, move{node, piece, urgent})
			}
		}
	}
	return moves, err
}

// moveReplica ends a replica once its deployment has got over the last move. Under the hook, Serve moves it instead.
func (m *mover) moveReplica(ctx context.Context, next move) error {
	hook, err := m.gcs.Get(ctx, hookKey)
	if err != nil {
		return err
	}
	var replicas []census.Replica
	var hooked bool
	m.with(func(c *census.Census) { replicas, hooked = c.Replicas(next.piece.GetPool()), c.Lives(hook) })
	i := slices.IndexFunc(replicas, func(r census.Replica) bool {
		return r.ID == next.piece.GetId() || r.Group != "" && r.Group == next.piece.GetGang()
	})
	if i < 0 || replicas[i].Node == "" || !m.endedAt[replicas[i].ID].IsZero() {
		return nil
	}
	key, victim := moveKey(next.piece.GetPool()), replicas[i]
	if !next.urgent {
		if hooked {
			return nil
		}
		text, err := m.gcs.Get(ctx, key)
		if err != nil || !m.hasRecovered(ctx, text, victim, replicas) {
			return err
		}
	}
	record, _ := json.Marshal(lastMove{Version: 1, Replica: victim.ID, Newest: replicas[len(replicas)-1].StartedAt}) // it cannot fail
	if err := m.gcs.Put(ctx, key, string(record)); err != nil {
		return err
	}
	return m.end(ctx, next, victim.ID)
}

// hasRecovered says whether a deployment can spare a replica: the last one that was moved is gone and replaced, and the
// newest one serves.
func (m *mover) hasRecovered(ctx context.Context, record string, victim census.Replica, replicas []census.Replica) bool {
	var last lastMove
	_ = json.Unmarshal([]byte(record), &last) // without a record, no move is under way
	newest := replicas[len(replicas)-1]
	switch {
	case last.Replica == victim.ID:
		return true // the end may not have reached it
	case slices.ContainsFunc(replicas, func(r census.Replica) bool { return r.ID == last.Replica }):
		return false
	case last.Replica != "" && !newest.StartedAt.After(last.Newest):
		awaited := slices.ContainsFunc(replicas, func(r census.Replica) bool { return r.Node == "" })
		return m.hasLasted(last.Replica, replacedWithin) && !awaited
	}
	return newest == victim || m.serves(ctx, newest)
}

// serves says whether a replica has loaded. Its actor is alive long before, so we go by Serve's first health check.
func (m *mover) serves(ctx context.Context, replica census.Replica) bool {
	for _, worker := range m.raylets.ask(ctx, replica.Node).GetCoreWorkersStats() {
		if hex.EncodeToString(worker.GetActorId()) == replica.ID {
			return worker.GetNumExecutedTasks() > startingCalls
		}
	}
	return m.hasLasted(replica.ID, assumeServingAfter)
}

func (m *mover) hasLasted(actor string, span time.Duration) bool {
	if m.since[actor].IsZero() {
		m.since[actor] = time.Now()
	}
	return time.Since(m.since[actor]) >= span
}

// end looks again first, since an actor that has restarted elsewhere keeps its id.
func (m *mover) end(ctx context.Context, next move, actor string) error {
	id, err := hex.DecodeString(actor)
	if err != nil || !m.endedAt[actor].IsZero() {
		return err
	}
	row, err := m.gcs.Actor(ctx, id)
	if err != nil {
		return err
	}
	isThere := bytes.Equal(row.GetAddress().GetNodeId(), mustDecode(next.node.GetFrameworkId()))
	if row.GetState() != ray.ActorTableData_ALIVE || !isThere && next.piece.GetGang() == "" {
		return nil
	}
	if err := m.gcs.EndActor(ctx, id); err != nil {
		return err
	}
	m.endedAt[actor] = time.Now()
	m.log.InfoContext(ctx, "moving work off a draining node", "node", next.node.GetId(), "work", next.piece.GetName(), "actor", actor,
		"has_room", policy.HasRoom(next.node, next.piece))
	return nil
}
