package raybridge

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/tickscale/tickscale/internal/api/ray"
	"github.com/tickscale/tickscale/internal/inspect/status"
	"github.com/tickscale/tickscale/internal/policy"
	"github.com/tickscale/tickscale/internal/render"
	"github.com/tickscale/tickscale/internal/wait"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/services/raybridge/internal/census"
	"github.com/tickscale/tickscale/services/raybridge/internal/gcs"
	"github.com/tickscale/tickscale/services/raybridge/internal/view"
)

const (
	// surveyRound and these counts bound the calls a second, however large the cluster is.
	surveyRound                     = 500 * time.Millisecond
	samplesPerRound, groupsPerRound = 8, 100
	// listAgainAfter mends what a subscription may have missed without a sign.
	listAgainAfter = 10 * time.Minute
	// listRetry spares a GCS whose tables could not be read.
	listRetry = 5 * time.Second
	// pollRest lets changes gather, so that a storm of them costs few calls.
	pollRest = 100 * time.Millisecond
	// mostFetched is how many unknown actors are worth a call each. More are cheaper to list.
	mostFetched = 200
	// mostTasks bounds a list of tasks, whose rows may be kilobytes each.
	mostTasks = 5000
)

// survey keeps the census of one session up to date.
type survey struct {
	*Service
	gcs     *gcs.Client
	raylets *raylets

	mu     sync.Mutex
	census *census.Census
}

func (s *Service) newSurvey(cluster *gcs.Client) *survey {
	return &survey{
		Service: s, gcs: cluster, census: census.New(s.opts.JobMetadata), raylets: &raylets{gcs: cluster, dial: s.opts.Dial, log: s.log},
	}
}

func (s *survey) with(use func(*census.Census)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	use(s.census)
}

// start runs the survey until ctx ends. Each source has a task of its own, so that a slow one holds up no other.
func (s *survey) start(ctx context.Context, tasks *sync.WaitGroup) {
	var listRunning, listWaiting throttle
	tasks.Go(func() { s.followTables(ctx) })
	tasks.Go(func() { s.eachRound(ctx, "raylets", s.sampleRaylets) })
	tasks.Go(func() { s.followHook(ctx) })
	tasks.Go(func() { s.eachRound(ctx, "placement groups", s.fetchGroups) })
	tasks.Go(func() {
		s.eachRound(ctx, "tasks", func(ctx context.Context, r *view.Reading) error {
			return s.fetchTasks(ctx, r, &listRunning, &listWaiting)
		})
	})
}

func (s *survey) eachRound(ctx context.Context, about string, round func(context.Context, *view.Reading) error) {
	for wait.For(ctx, surveyRound) {
		if seen := s.lastPoll.Load(); seen != nil && seen.survey == s {
			if err := round(ctx, seen.reading); err != nil && ctx.Err() == nil {
				s.log.DebugContext(ctx, "a call to Ray failed; trying again", "about", about, "error", err)
			}
		}
	}
}

// followTables lists the jobs and actors, and then applies their changes.
func (s *survey) followTables(ctx context.Context) {
	subscription := s.gcs.NewSubscription()
	for ctx.Err() == nil {
		err := s.list(ctx, subscription)
		for listedAt := time.Now(); err == nil && time.Since(listedAt) < listAgainAfter && wait.For(ctx, pollRest); {
			err = s.applyChanges(ctx, subscription)
		}
		if err != nil {
			s.with(func(c *census.Census) { c.LoseTrack(gcs.Explain(err), time.Now()) })
			wait.For(ctx, listRetry)
		}
	}
}

// list subscribes first, so that no change falls between the list and the subscription.
func (s *survey) list(ctx context.Context, subscription *gcs.Subscription) error {
	if err := subscription.Begin(ctx); err != nil {
		return err
	}
	jobs, err := s.gcs.Jobs(ctx)
	if err != nil {
		return err
	}
	var actors []*ray.ActorTableData
	for state := range ray.ActorTableData_DEAD { // the dead would be most of the table
		reply, err := s.gcs.Actors(ctx, state)
		if err != nil {
			return err
		}
		actors = append(actors, reply.GetActorTableData()...)
	}
	s.with(func(c *census.Census) { c.TakeLists(jobs, actors, time.Now()) })
	return nil
}

func (s *survey) applyChanges(ctx context.Context, subscription *gcs.Subscription) error {
	changes, err := subscription.Next(ctx)
	if err != nil {
		return err
	}
	var unknown [][]byte
	s.with(func(c *census.Census) { unknown = c.TakeChanges(changes, time.Now()) })
	if len(unknown) > mostFetched {
		return s.list(ctx, subscription)
	}
	for _, id := range unknown {
		row, err := s.gcs.Actor(ctx, id)
		if err != nil {
			return err
		}
		s.with(func(c *census.Census) { c.TakeActor(row) })
	}
	return nil
}

func (s *survey) sampleRaylets(ctx context.Context, r *view.Reading) error {
	snapshot, _ := s.follower.Latest()
	leaving := map[string]bool{}
	for _, node := range snapshot.GetNodes() {
		if policy.Leaving(node.GetState()) || node.GetInstance().GetRetiring() {
			leaving[node.GetFrameworkId()] = true
		}
	}
	var nodes []*view.Node
	s.with(func(c *census.Census) { nodes = c.DueRaylets(r, leaving, samplesPerRound) })
	askedAt := time.Now()
	for i, reply := range s.raylets.askAll(ctx, nodes) {
		s.with(func(c *census.Census) { c.TakeSample(nodes[i], reply, askedAt) })
	}
	return nil
}

// followHook looks for the Serve hook every few seconds, while there are replicas and it has not been found.
func (s *survey) followHook(ctx context.Context) {
	var askedAt time.Time
	s.eachRound(ctx, "the Serve hook", func(ctx context.Context, _ *view.Reading) error {
		var due bool
		s.with(func(c *census.Census) { due = c.HasPools() && !c.Hooked() && time.Since(askedAt) >= listRetry })
		if !due {
			return nil
		}
		askedAt = time.Now()
		hook, err := s.gcs.Get(ctx, hookKey)
		if err == nil {
			s.with(func(c *census.Census) { c.SetHook(hook) })
		}
		return err
	})
}

func (s *survey) fetchGroups(ctx context.Context, r *view.Reading) error {
	var due []census.DueGroup
	s.with(func(c *census.Census) { due = c.DueGroups(r, groupsPerRound) })
	for _, group := range due {
		row, err := s.gcs.Group(ctx, group.ID)
		if err != nil {
			return err
		}
		s.with(func(c *census.Census) { c.TakeGroup(group, row) })
	}
	return nil
}

// fetchTasks reads the names of tasks, which only their events have. Each call makes the GCS scan all that it keeps.
func (s *survey) fetchTasks(ctx context.Context, r *view.Reading, listRunning, listWaiting *throttle) error {
	fetch := func(due bool, limit *throttle, state string, take func(*census.Census, []*ray.TaskEvents, time.Time)) error {
		if !due {
			return nil
		}
		return limit.do(func() error {
			rows, err := s.gcs.Tasks(ctx, state, mostTasks)
			s.with(func(c *census.Census) { take(c, rows, time.Now()) })
			return err
		})
	}
	var running, waiting bool
	s.with(func(c *census.Census) { running, waiting = c.DueTasks(r) })
	return errors.Join(
		fetch(running, listRunning, "RUNNING", (*census.Census).TakeRunningTasks),
		fetch(waiting, listWaiting, "PENDING_NODE_ASSIGNMENT", (*census.Census).TakeWaitingTasks))
}

// lookAgain asks an idle node's raylet now, and names what would be lost with the node.
func (s *survey) lookAgain(ctx context.Context, node *view.Node) (holders string, err error) {
	askedAt := time.Now()
	reply := s.raylets.ask(ctx, node.ID())
	s.with(func(c *census.Census) {
		c.TakeSample(node, reply, askedAt)
		holders = render.List(status.DescribeWork(c.WorkOn(node), func(*apiv1.Work) bool { return true }), maxListed)
		if holders == "" && reply == nil && !c.GaveUpOn(node) {
			err = errors.New("its raylet has not said what its workers own")
		}
	})
	return holders, err
}

func (c *session) warnOf(doubts census.Doubts) {
	message := ""
	if doubts.Tables != "" {
		message = fmt.Sprintf("cannot follow Ray's actors and jobs, so work lacks its names and none is moved: %s", doubts.Tables)
	}
	c.warnings.set(warnWorkUnknown, message)
	c.warnings.setList(warnRayletSilent, "these raylets do not answer: %s. Their tasks are not listed, and such a node is ended when idle "+
		"even if a worker there owns an object. Let tickscale reach the raylets' ports", doubts.Raylets)
	c.warnings.setList(warnMovable, "%s. Write true or false; the job's work is not moved", doubts.Movable)
}
