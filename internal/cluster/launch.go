package cluster

import (
	"errors"
	"fmt"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	internalv1 "github.com/tickscale/tickscale/internal/api/v1"
	"github.com/tickscale/tickscale/internal/policy"
	"github.com/tickscale/tickscale/internal/safeguard"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// Transition applies the instance-manager's steps in order. For each it returns why it was refused, or "".
func (c *Cluster) Transition(now time.Time, steps []*internalv1.Step) []string {
	c.now = now
	c.trimQueue()
	refusals := make([]string, len(steps))
	for i, step := range steps {
		var err error
		switch kind := step.GetKind().(type) {
		case *internalv1.Step_Send:
			err = c.send(kind.Send)
		case *internalv1.Step_Repeat:
			err = c.repeat(kind.Repeat)
		case *internalv1.Step_Answer:
			c.answer(kind.Answer)
		case *internalv1.Step_TerminateSent:
			c.terminateSent(kind.TerminateSent)
		default:
			err = errors.New("the step is of an unknown kind")
		}
		if err != nil {
			refusals[i] = err.Error()
		}
	}
	return refusals
}

func (c *Cluster) mayCallProvider() error {
	if c.opts.DryRun {
		return errors.New("this is a dry run")
	}
	if reason := c.holdReason(); reason != "" {
		return errors.New(reason)
	}
	return nil
}

func (c *Cluster) send(step *internalv1.Send) error {
	if err := c.mayCallProvider(); err != nil {
		return err
	}
	ids, launch := step.GetInstanceIds(), step.GetLaunch()
	if sent := c.ledger.byLaunch[launch.GetId()]; sent != nil {
		for i, in := range sent {
			if int(i) >= len(ids) || ids[i] != in.id {
				return fmt.Errorf("launch %s was claimed for other instances", launch.GetId())
			}
		}
		return nil
	}
	batch := make([]*instance, len(ids))
	for i, id := range ids {
		batch[i] = c.ledger.byID[id]
		if err := c.checkSend(batch[i], batch[0], step); err != nil {
			return fmt.Errorf("instance %s %w", id, err)
		}
	}
	if _, reason := c.exceededLimit(batch[0].nodeType); reason != "" && step.GetReplacesLaunchId() != "" {
		return errors.New(reason)
	}
	for i, in := range batch {
		if in.state == policy.Queued {
			c.countLaunch(in)
		}
		c.ledger.unindexLaunch(in)
		info := c.edit(in)
		info.LaunchIndex, info.LaunchDigest = int32(i), launch.GetLaunchDigest()
		info.Launch = &apiv1.LaunchCall{
			Id: launch.GetId(), Parameters: launch.GetParameters(), LaunchDigest: launch.GetLaunchDigest(),
			Size: int32(len(batch)), Attempt: 1, AttemptedAt: timestamppb.New(c.now),
		}
		c.ledger.indexLaunch(in)
		c.move(in, policy.Send)
	}
	return nil
}

func (c *Cluster) checkSend(in, first *instance, step *internalv1.Send) error {
	switch replaces := step.GetReplacesLaunchId(); {
	case in == nil:
		return errors.New("is not in the ledger")
	case in.nodeType != first.nodeType:
		return errors.New("is of another type than the rest")
	case in.state == policy.Requested && !c.has(safeguard.ClaimLaunch):
		return nil
	case replaces == "" && in.state != policy.Queued:
		return fmt.Errorf("is %v, not QUEUED", in.state)
	case replaces != "" && (in.state != policy.Requested || in.info.GetLaunch().GetId() != replaces):
		return fmt.Errorf("no longer waits for launch %s", replaces)
	case in.overtakes(step.GetReplacesAttempt()):
		return fmt.Errorf("waits for a later attempt at launch %s", replaces)
	}
	return nil
}

// overtakes says whether a later attempt has been claimed, which may succeed where this one was refused.
func (in *instance) overtakes(attempt int32) bool {
	return attempt != 0 && in.info.GetLaunch().GetAttempt() > attempt
}

func (c *Cluster) repeat(step *internalv1.Repeat) error {
	if err := c.mayCallProvider(); err != nil {
		return err
	}
	var waiting []*instance
	for _, in := range c.ledger.byLaunch[step.GetLaunchId()] {
		if in.state == policy.Requested {
			waiting = append(waiting, in)
		}
	}
	if len(waiting) == 0 {
		return fmt.Errorf("no instance waits for launch %s", step.GetLaunchId())
	}
	if attempt := waiting[0].info.GetLaunch().GetAttempt(); attempt != step.GetAttempt() && c.has(safeguard.ClaimLaunch) {
		return fmt.Errorf("launch %s is already at attempt %d", step.GetLaunchId(), attempt)
	}
	cause, reason := c.exceededLimit(waiting[0].nodeType)
	for _, in := range waiting {
		in.heldBackBy = cause
	}
	if reason != "" {
		return errors.New(reason)
	}
	for _, in := range waiting {
		launch := c.edit(in).GetLaunch()
		launch.Attempt++
		launch.AttemptedAt = timestamppb.New(c.now)
	}
	return nil
}

// answer skips keys whose instances have moved on. If such a key did start a machine, a later list has it adopted.
func (c *Cluster) answer(step *internalv1.Answer) {
	for _, result := range step.GetResults() {
		in := c.ledger.byKey(result.GetKey())
		if in == nil || in.state != policy.Requested || in.info.GetLaunch().GetId() != step.GetLaunchId() {
			continue
		}
		if m := result.GetMachine(); m != nil {
			c.answerWithMachine(in, m)
		} else if f := result.GetFailure(); f != nil && !in.overtakes(step.GetAttempt()) {
			c.answerWithFailure(in, f)
		}
	}
}

func (c *Cluster) answerWithMachine(in *instance, m *apiv1.Machine) {
	switch owner := c.ledger.byMachine[m.GetId()]; {
	case owner == nil || policy.Ended(owner.state):
		c.edit(in).Failure = nil
		c.bind(in, m)
		c.followMachine(in, m)
	case owner.adopted():
		c.withdraw(in, apiv1.Termination_UNNEEDED, "its machine was adopted as "+owner.id)
	default:
		c.fail(in, policy.Deny, failure(apiv1.Failure_CONFIGURATION,
			"the provider answered with machine %s, which belongs to %s", m.GetId(), owner.id))
	}
}

func (c *Cluster) answerWithFailure(in *instance, f *apiv1.Failure) {
	switch f.GetClass() {
	case apiv1.Failure_STOCK_OUT, apiv1.Failure_ZONE, apiv1.Failure_QUOTA, apiv1.Failure_CONFIGURATION, apiv1.Failure_UNFILLED,
		apiv1.Failure_TIMED_OUT, apiv1.Failure_LOST, apiv1.Failure_INTERRUPTED:
		c.fail(in, policy.Deny, f)
	default:
		// A machine may exist, so the instance waits for the call to be repeated.
		if !proto.Equal(in.info.GetFailure(), f) {
			c.edit(in).Failure = f
		}
	}
}

func (c *Cluster) terminateSent(step *internalv1.TerminateSent) {
	for _, id := range step.GetInstanceIds() {
		in := c.ledger.byID[id]
		if in != nil && in.state == policy.Terminating && in.info.GetTerminateSentTick() == 0 {
			c.edit(in).TerminateSentTick = c.NextTick()
		}
	}
}
