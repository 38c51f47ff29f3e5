package core

import (
	"errors"
	"fmt"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	internalv1 "github.com/tickscale/tickscale/internal/api/v1"
	"github.com/tickscale/tickscale/internal/policy"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

func (req Transition) apply(c *Core, reply *Reply) error {
	c.trimQueue()
	reply.Refusals = make([]string, len(req.Steps))
	for i, step := range req.Steps {
		var err error
		switch kind := step.GetKind().(type) {
		case *internalv1.Step_Send:
			err = c.send(kind.Send)
		case *internalv1.Step_Repeat:
			err = c.repeat(kind.Repeat)
		case *internalv1.Step_Answer:
			c.answer(kind.Answer)
		case *internalv1.Step_ClaimTerminate:
			err = c.claimTerminate(kind.ClaimTerminate, reply)
		case *internalv1.Step_TerminateSent:
			c.terminateSent(kind.TerminateSent)
		default:
			err = errors.New("the step is of an unknown kind")
		}
		if err != nil {
			reply.Refusals[i] = err.Error()
		}
	}
	return nil
}

// send claims a new call to the provider. Of several callers for the same instances, only one wins.
func (c *Core) send(step *internalv1.Send) error {
	if err := c.mayAct(); err != nil {
		return err
	}
	instanceIDs, launch := step.GetInstanceIds(), step.GetLaunch()
	if sent := c.ledger.ByLaunch(launch.GetId()); sent != nil {
		for i, in := range sent {
			if int(i) >= len(instanceIDs) || instanceIDs[i] != in.ID() {
				return fmt.Errorf("launch %s was claimed for other instances", launch.GetId())
			}
		}
		return nil
	}
	batch := make([]*instance, len(instanceIDs))
	for i, id := range instanceIDs {
		batch[i] = c.ledger.ByID(id)
		if err := checkSend(batch[i], batch[0], step); err != nil {
			return fmt.Errorf("instance %s %w", id, err)
		}
	}
	if step.GetReplacesLaunchId() != "" {
		if _, err := c.checkCall(batch[0].Offering()); err != nil {
			return err
		}
	}
	for i, in := range batch {
		if in.State() == policy.Queued {
			c.totals.CountLaunch(in.Type(), c.sinceDemand(in))
		}
		c.ledger.SetLaunch(in, &apiv1.LaunchCall{
			Id: launch.GetId(), Parameters: launch.GetParameters(), LaunchDigest: launch.GetLaunchDigest(),
			Size: int32(len(batch)), Attempt: 1, AttemptedAt: timestamppb.New(c.clock.Now()),
		}, int32(i))
		c.move(in, policy.Send)
	}
	return nil
}

func checkSend(in, first *instance, step *internalv1.Send) error {
	switch replaces := step.GetReplacesLaunchId(); {
	case in == nil:
		return errors.New("is not in the ledger")
	case in.Offering() != first.Offering():
		return errors.New("is of another type or offering than the rest")
	case replaces == "" && in.State() != policy.Queued:
		return fmt.Errorf("is %v, not QUEUED", in.State())
	case replaces != "" && !awaitsCall(in, replaces):
		return fmt.Errorf("no longer waits for launch %s", replaces)
	case hasLaterAttempt(in, step.GetReplacesAttempt()):
		return fmt.Errorf("waits for a later attempt at launch %s", replaces)
	}
	return nil
}

func awaitsCall(in *instance, callID string) bool {
	return in != nil && in.State() == policy.Requested && in.Info().GetLaunch().GetId() == callID
}

// hasLaterAttempt says whether a later attempt has been claimed, which may succeed where this one was refused.
func hasLaterAttempt(in *instance, attempt int32) bool {
	return attempt != 0 && in.Info().GetLaunch().GetAttempt() > attempt
}

// repeat claims the next attempt at a call whose outcome is unknown.
func (c *Core) repeat(step *internalv1.Repeat) error {
	if err := c.mayAct(); err != nil {
		return err
	}
	var waiting []*instance
	for _, in := range c.ledger.ByLaunch(step.GetLaunchId()) {
		if in.State() == policy.Requested {
			waiting = append(waiting, in)
		}
	}
	if len(waiting) == 0 {
		return fmt.Errorf("no instance waits for launch %s", step.GetLaunchId())
	}
	if attempt := waiting[0].Info().GetLaunch().GetAttempt(); attempt != step.GetAttempt() {
		return fmt.Errorf("launch %s is already at attempt %d", step.GetLaunchId(), attempt)
	}
	limit, err := c.checkCall(waiting[0].Offering())
	for _, in := range waiting {
		in.HeldBackBy = limit
	}
	if err != nil {
		return err
	}
	for _, in := range waiting {
		launch := c.ledger.Edit(in).GetLaunch()
		launch.Attempt++
		launch.AttemptedAt = timestamppb.New(c.clock.Now())
	}
	return nil
}

// answer skips keys whose instances have moved on. If such a key did start a machine, a later list has it adopted.
func (c *Core) answer(step *internalv1.Answer) {
	for _, result := range step.GetResults() {
		switch in, f := c.ledger.ByKey(result.GetKey()), result.GetFailure(); {
		case !awaitsCall(in, step.GetLaunchId()):
		case result.GetMachine() != nil:
			c.answerWithMachine(in, result.GetMachine())
		case f == nil || hasLaterAttempt(in, step.GetAttempt()):
		case policy.Final(f.GetClass()):
			c.fail(in, policy.Deny, f)
		case !proto.Equal(in.Info().GetFailure(), f):
			c.ledger.Edit(in).Failure = f // a machine may exist, so the instance waits for the call to be repeated
		}
	}
}

func (c *Core) answerWithMachine(in *instance, m *apiv1.Machine) {
	switch owner := c.ledger.ByMachine(m.GetId()); {
	case owner == nil || c.takeOver(owner, in):
		c.ledger.Edit(in).Failure = nil
		c.bind(in, m)
		c.followMachine(in, m)
	case owner.Adopted():
		c.withdraw(in, apiv1.Termination_UNNEEDED, "its machine was adopted as "+owner.ID())
	default:
		c.fail(in, policy.Deny, failure(apiv1.Failure_CONFIGURATION,
			"the provider answered with machine %s, which belongs to %s", m.GetId(), owner.ID()))
	}
}
