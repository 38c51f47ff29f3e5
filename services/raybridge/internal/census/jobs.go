package census

import (
	"fmt"
	"strings"
	"time"

	"github.com/tickscale/tickscale/internal/api/ray"
	"github.com/tickscale/tickscale/internal/shallow"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

const (
	movableKey    = "tickscale.io/movable"
	submissionKey = "job_submission_id"
	// internalPrefix begins the namespaces of Ray's own drivers, which never end.
	internalPrefix = "_ray_internal_"
	// keepEnded is how long a job that has ended is kept for work of its that has yet to show.
	keepEnded = 10 * time.Minute
)

type job struct {
	owner                    *apiv1.Owner
	movable                  *bool // nil leaves it to the kind of work
	internal                 bool
	driver                   *apiv1.Work
	driverNode, driverWorker string
	endedAt                  time.Time // zero while it lives
}

// jobOf never returns nil: work may show before its job.
func (c *Census) jobOf(id string) *job {
	if c.jobs[id] == nil {
		c.jobs[id] = &job{owner: &apiv1.Owner{Job: id}}
	}
	return c.jobs[id]
}

func (j *job) moves(byDefault bool) bool {
	if j.movable != nil {
		return *j.movable
	}
	return byDefault
}

// ownerIn returns the job as the owner of work in a namespace. Most work shares one message.
func (j *job) ownerIn(namespace string) *apiv1.Owner {
	if namespace == "" || namespace == j.owner.GetNamespace() {
		return j.owner
	}
	owner := shallow.Copy(j.owner)
	owner.Namespace = namespace
	return owner
}

func (c *Census) takeJob(row *ray.JobTableData, now time.Time) {
	id := idOf(row.GetJobId())
	if id == "" {
		return
	}
	if old := c.jobs[id]; old != nil {
		c.drivers.set(old.driverNode, old, false)
		c.touch(old.driverNode)
		if old.driver == nil {
			c.touchAll() // its work has shown without it
		}
	}
	namespace, metadata := name(row.GetConfig().GetRayNamespace()), row.GetConfig().GetMetadata()
	j := &job{
		owner:      &apiv1.Owner{Job: id, JobName: name(metadata[submissionKey]), Namespace: namespace},
		internal:   strings.HasPrefix(namespace, internalPrefix),
		driverNode: idOf(row.GetDriverAddress().GetNodeId()), driverWorker: idOf(row.GetDriverAddress().GetWorkerId()),
	}
	for _, key := range c.metadataKeys {
		if value, has := metadata[key]; has {
			if j.owner.Metadata == nil {
				j.owner.Metadata = map[string]string{}
			}
			j.owner.Metadata[key] = name(value)
		}
	}
	delete(c.badMovable, id)
	if value, has := metadata[movableKey]; has {
		j.movable = new(strings.EqualFold(value, "true"))
		if !*j.movable && !strings.EqualFold(value, "false") && !row.GetIsDead() {
			c.badMovable[id] = fmt.Sprintf("job %s has %s=%.32q", id, movableKey, value)
		}
	}
	j.driver = &apiv1.Work{Id: "driver/" + id, Kind: apiv1.Work_DRIVER, Owner: j.owner, StartedAt: stamp(time.UnixMilli(int64(row.GetStartTime())))}
	if c.jobs[id] = j; row.GetIsDead() {
		j.endedAt, c.waiters = now, nil
	} else if !j.internal {
		c.drivers.set(j.driverNode, j, true)
		c.touch(j.driverNode)
	}
	if submission := j.owner.GetJobName(); submission != "" {
		c.submissions[submission] = j
		for supervisor := range c.pools[supervisorPrefix+submission] {
			supervisor.piece = nil
			c.touch(supervisor.node)
		}
	}
}

// forgetJobs drops the jobs that ended a while ago, and have no actor or group left.
func (c *Census) forgetJobs(known map[string]*job, now time.Time) {
	inUse := map[string]bool{}
	for _, a := range c.actors {
		inUse[a.job] = true
	}
	for _, g := range c.groups {
		inUse[g.job] = true
	}
	for id, j := range c.jobs {
		// A list has every job that there ever was. One that an earlier list had as ended is not news.
		old := known[id]
		isOld := len(known) > 0 && (old == nil || !old.endedAt.IsZero() && now.Sub(old.endedAt) >= keepEnded)
		if !j.endedAt.IsZero() && isOld && !inUse[id] {
			delete(c.jobs, id)
			if c.submissions[j.owner.GetJobName()] == j {
				delete(c.submissions, j.owner.GetJobName())
			}
		} else if old != nil && !old.endedAt.IsZero() {
			j.endedAt = old.endedAt
		}
	}
}
