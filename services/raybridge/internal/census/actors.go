package census

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tickscale/tickscale/internal/api/ray"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/services/raybridge/internal/view"
)

// How Ray's libraries name their actors.
const (
	serveNamespace   = "serve"
	replicaClass     = "ServeReplica:"
	replicaName      = "SERVE_REPLICA::"
	proxyClass       = "ProxyActor"
	dataWorkerClass  = "MapWorker("
	supervisorPrefix = "_ray_internal_job_actor_"
)

type actor struct {
	id, job          string
	state            ray.ActorTableData_State
	node, worker     string // empty unless it is alive
	ownerNode, owner string // empty if it is detached
	group            string
	inGroup          bool
	class, name      string
	namespace        string
	restarts         bool
	startedAt        time.Time
	resources        map[string]float64
	selector         map[string]string

	piece *apiv1.Work // nil until it is needed
	shape string      // likewise
}

// deployment is "APP:DEPLOYMENT" for a replica of Serve's, and otherwise empty.
func (a *actor) deployment() string {
	if deployment, isReplica := strings.CutPrefix(a.class, replicaClass); isReplica && a.namespace == serveNamespace {
		return deployment
	}
	return ""
}

// poolKey finds the replicas of a deployment, and the supervisor of a submission.
func (a *actor) poolKey() string {
	if strings.HasPrefix(a.name, supervisorPrefix) {
		return a.name
	}
	return a.deployment()
}

func (c *Census) clearTables() {
	c.jobs, c.submissions, c.drivers, c.badMovable = map[string]*job{}, map[string]*job{}, index[*job]{}, map[string]string{}
	c.actors, c.waiting = map[string]*actor{}, map[*actor]struct{}{}
	c.hosted, c.owned, c.pools = index[*actor]{}, index[*actor]{}, index[*actor]{}
}

// TakeLists replaces all jobs and actors.
func (c *Census) TakeLists(jobs []*ray.JobTableData, actors []*ray.ActorTableData, now time.Time) {
	knownJobs, knownActors := c.jobs, c.actors
	c.clearTables()
	for _, row := range jobs {
		c.takeJob(row, now)
	}
	for _, row := range actors {
		c.TakeActor(row)
	}
	for id, a := range c.actors {
		if old := knownActors[id]; old != nil && old.node == a.node {
			a.startedAt = old.startedAt // a list has only its first start
		}
	}
	c.forgetJobs(knownJobs, now)
	c.inSync, c.fault = true, ""
	c.touchAll()
}

// LoseTrack notes that changes may be missed until the next list.
func (c *Census) LoseTrack(cause string, now time.Time) {
	if c.fault == "" {
		c.lostAt = now
		c.touchAll()
	}
	c.inSync, c.fault = false, cause
}

// InSync says whether the actors and jobs are known to be up to date.
func (c *Census) InSync() bool { return c.inSync }

// TakeChanges applies published changes. It returns the ids of the actors whose whole rows it lacks.
func (c *Census) TakeChanges(changes []*ray.PubMessage, now time.Time) [][]byte {
	unknown := map[string][]byte{}
	for _, change := range changes {
		id, row := idOf(change.GetKeyId()), change.GetActorMessage()
		switch a := c.actors[id]; {
		case change.GetJobMessage() != nil:
			c.takeJob(change.GetJobMessage(), now)
		case row == nil:
		case a != nil:
			restarted := a.state == ray.ActorTableData_RESTARTING
			if c.setState(a, row); restarted {
				a.startedAt = now
			}
		case row.GetState() == ray.ActorTableData_DEAD:
			delete(unknown, id)
		case row.GetClassName() != "":
			c.TakeActor(row)
		default:
			unknown[id] = change.GetKeyId()
		}
	}
	return slices.Collect(maps.Values(unknown))
}

// TakeActor takes an actor's whole row, which may be nil.
func (c *Census) TakeActor(row *ray.ActorTableData) {
	id := idOf(row.GetActorId())
	if id == "" {
		return
	}
	a := c.actors[id]
	if a == nil {
		a = &actor{
			id: id, job: idOf(row.GetJobId()), group: idOf(row.GetPlacementGroupId()), restarts: row.GetMaxRestarts() != 0,
			class: name(row.GetClassName()), name: name(row.GetName()), namespace: name(row.GetRayNamespace()),
		}
		if a.inGroup = a.group != "" || view.InGroup(row.GetRequiredResources()); !a.inGroup {
			a.resources, a.selector = needsOf(row.GetRequiredResources(), row.GetLabelSelector())
		}
		if !row.GetIsDetached() {
			a.ownerNode, a.owner = idOf(row.GetOwnerAddress().GetNodeId()), idOf(row.GetOwnerAddress().GetWorkerId())
		}
	}
	c.setState(a, row)
}

func (c *Census) setState(a *actor, row *ray.ActorTableData) {
	c.index(a, false)
	a.state, a.node, a.piece = row.GetState(), "", nil
	if a.state == ray.ActorTableData_ALIVE {
		a.node = cmp.Or(idOf(row.GetNodeId()), idOf(row.GetAddress().GetNodeId()))
		a.worker = idOf(row.GetAddress().GetWorkerId())
		if a.startedAt.IsZero() {
			a.startedAt = time.UnixMilli(int64(row.GetStartTime()))
		}
	}
	c.index(a, a.state != ray.ActorTableData_DEAD)
}

func (c *Census) index(a *actor, present bool) {
	c.hosted.set(a.node, a, present)
	c.owned.set(a.ownerNode, a, present)
	c.pools.set(a.poolKey(), a, present)
	c.touch(a.node)
	c.touch(a.ownerNode)
	c.touchIfAlone(a.deployment())
	if a.id == c.hook {
		c.touchAll()
	}
	delete(c.actors, a.id)
	delete(c.waiting, a)
	if present {
		c.actors[a.id] = a
	}
	if a.state == ray.ActorTableData_PENDING_CREATION || a.state == ray.ActorTableData_RESTARTING {
		if c.waiters = nil; present && !a.inGroup {
			c.waiting[a] = struct{}{}
		}
	}
}

// pieceOf describes an actor that is not in a group.
func (c *Census) pieceOf(a *actor) *apiv1.Work {
	if a.piece != nil {
		return a.piece
	}
	j := c.jobOf(a.job)
	a.piece = &apiv1.Work{
		Id: a.id, Kind: apiv1.Work_ACTOR, Name: cmp.Or(a.name, a.class), Owner: j.ownerIn(a.namespace),
		Resources: a.resources, Selector: a.selector, StartedAt: stamp(a.startedAt),
	}
	switch submission, isSupervisor := strings.CutPrefix(a.name, supervisorPrefix); {
	case a.deployment() != "":
		a.piece.Kind, a.piece.Name, a.piece.Pool, a.piece.Movable = apiv1.Work_REPLICA, a.deployment(), a.deployment(), j.moves(true)
	case a.class == proxyClass && a.namespace == serveNamespace:
		a.piece.Kind, a.piece.Name = apiv1.Work_HELPER, "Serve proxy"
	case isSupervisor: // it belongs to a job of Ray's own, and the user's job ends with it
		a.piece.Name, a.piece.Owner = a.class, &apiv1.Owner{JobName: submission}
		if submitted := c.submissions[submission]; submitted != nil {
			a.piece.Owner = submitted.owner
		}
	case a.namespace == serveNamespace: // its controller, which must not take the setting of the job that started it
		a.piece.Name = a.class
	default:
		a.piece.Movable = j.moves(strings.HasPrefix(a.class, dataWorkerClass) && a.restarts)
	}
	c.parts.Share(a.piece)
	a.resources = a.piece.GetResources()
	return a.piece
}

// Replica is an actor of one of Serve's deployments.
type Replica struct {
	ID, Group string
	// Node and StartedAt, which is on the GCS's clock, are unset until it is alive.
	Node      string
	StartedAt time.Time
}

// Replicas lists the replicas of a deployment that have not died, the oldest first.
func (c *Census) Replicas(deployment string) (replicas []Replica) {
	for a := range c.pools[deployment] {
		replicas = append(replicas, Replica{a.id, a.group, a.node, a.startedAt})
	}
	slices.SortFunc(replicas, func(a, b Replica) int { return cmp.Or(a.StartedAt.Compare(b.StartedAt), strings.Compare(a.ID, b.ID)) })
	return replicas
}

// Lives says whether an actor has not died.
func (c *Census) Lives(id string) bool { return c.actors[id] != nil }
