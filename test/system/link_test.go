package system

import (
	"context"
	"path"
	"slices"
	"time"

	"buf.build/go/protovalidate"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	internalv1 "github.com/tickscale/tickscale/internal/api/v1"
	"github.com/tickscale/tickscale/internal/shallow"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

var errUnreachable = status.Error(codes.Unavailable, "the peer cannot be reached")

// link is a connection from one process. It calls the server's handlers directly,
// and is where calls are lost, delayed and repeated, and where processes crash between two steps.
type link struct {
	run  *run
	from *process
	peer func() *process // nil if none can be reached
}

func (r *run) toState(from *process) *link {
	return &link{r, from, func() *process { return r.leader(from.dice) }}
}

func (r *run) toCloud(from *process) *link {
	return &link{r, from, func() *process { return r.cloud }}
}

func (l *link) reach() *process {
	if l.from.ctx.Err() != nil || l.run.isCutOff(l.from) {
		return nil
	}
	return l.peer()
}

// call is one request on its way.
type call struct {
	*link
	method string
	// matters says that it changes something. Most calls are heartbeats, on which faults would be wasted.
	matters bool
	serve   func(context.Context, call) (proto.Message, error)

	to   *process
	sent time.Time
}

// Invoke implements grpc.ClientConnInterface.
func (l *link) Invoke(ctx context.Context, method string, request, reply any, _ ...grpc.CallOption) error {
	message := request.(proto.Message)
	serve := func(ctx context.Context, c call) (proto.Message, error) { return c.handle(ctx, message) }
	if needsCopy(message) {
		message = proto.Clone(message)
		serve = func(ctx context.Context, c call) (proto.Message, error) { return c.handle(ctx, proto.Clone(message)) }
	}
	return call{link: l, method: method, matters: matters(message), serve: serve}.invoke(ctx, reply)
}

// needsCopy says whether each delivery of a request must be a copy of its own, as over a wire. A server edits the work
// in a report, and the judge keeps launches. The requests that come every second are otherwise shared, to save time.
func needsCopy(request proto.Message) bool {
	switch req := request.(type) {
	case *apiv1.ReportRequest:
		return slices.ContainsFunc(req.GetNodes().GetNodes(), func(n *apiv1.ReportedNode) bool { return len(n.GetWork()) > 0 })
	case *apiv1.ListRequest, *internalv1.ReportMachinesRequest, *internalv1.CommitRequest, *internalv1.SetConfigRequest:
		return false
	}
	return true
}

func (c call) invoke(ctx context.Context, reply any) error {
	if err := wait(ctx, c.from.dice.span(time.Microsecond, 10*time.Millisecond)); err != nil {
		return err
	}
	if c.to, c.sent = c.reach(), time.Now(); c.to == nil {
		return errUnreachable
	}
	response, err := c.send(ctx)
	if c.from.ctx.Err() != nil {
		return errUnreachable
	}
	if err == nil {
		share(reply, response)
	}
	return err
}

func (c call) send(ctx context.Context) (proto.Message, error) {
	if c.crashes() {
		c.run.crash(c.from, "before "+path.Base(c.method))
		return nil, errUnreachable
	}
	if c.strikes(callsLost, "is lost") {
		return nil, c.silence(ctx)
	}
	if c.strikes(callsRepeated, "will be repeated") {
		c.deliverLater()
	}
	if c.strikes(callsLate, "is late") {
		select {
		case late := <-c.deliverLater():
			return late.response, late.err
		case <-ctx.Done():
			return nil, status.FromContextError(ctx.Err()).Err()
		}
	}
	response, err := c.deliver(ctx)
	switch {
	case c.crashes():
		c.run.crash(c.from, "after "+path.Base(c.method))
	case c.strikes(repliesLost, "loses its reply"):
		return nil, c.silence(ctx)
	case c.strikes(repliesLost, "has a late reply"):
		if err := wait(ctx, c.delay()); err != nil {
			return nil, err
		}
	}
	return response, err
}

func matters(request proto.Message) bool {
	switch req := request.(type) {
	case *internalv1.CommitRequest:
		return hasActions(req.GetPlan())
	case *apiv1.ReportRequest:
		return len(req.GetDrainAnswers())+len(req.GetNodes().GetNodes()) > 0
	case *apiv1.ListRequest, *internalv1.ReportMachinesRequest:
		return false
	}
	return true
}

func (c call) odds() float64 {
	if c.matters {
		return c.run.rate
	}
	return c.run.rate / 8
}

func (c call) crashes() bool {
	return c.from.name != operatorName && c.run.suffers(crashes) && c.from.dice.chance(c.odds()/6)
}

func (c call) strikes(f fault, what string) bool {
	struck := c.run.suffers(f) && c.from.dice.chance(c.odds())
	if struck {
		c.run.strike(f, "%s's %s %s", c.from.name, path.Base(c.method), what)
	}
	return struck
}

func (c call) delay() time.Duration {
	return c.from.dice.span(0, pick(c.from.dice, time.Second, 8*time.Second, longestDelay))
}

// silence is a connection that breaks, or one that hangs until the caller gives up.
func (c call) silence(ctx context.Context) error {
	if _, ok := ctx.Deadline(); !ok {
		c.run.fail(keepsScaling, "%s calls %s with no deadline", c.from.name, c.method)
	} else if c.from.dice.chance(0.3) {
		return wait(ctx, time.Hour)
	}
	return errUnreachable
}

type outcome struct {
	response proto.Message
	err      error
}

// deliverLater delivers the call even if its caller has given up or crashed by then.
func (c call) deliverLater() <-chan outcome {
	done, delay := make(chan outcome, 1), c.delay()
	c.run.tasks.Go(func() {
		if c.run.sleep(delay) {
			c.run.note("%s's %s arrives after %v", c.from.name, path.Base(c.method), delay.Round(time.Millisecond))
			response, err := c.deliver(c.run.ctx)
			done <- outcome{response, err}
		}
	})
	return done
}

func (c call) deliver(ctx context.Context) (proto.Message, error) {
	if c.to.ctx.Err() != nil {
		return nil, errUnreachable
	}
	return c.serve(ctx, c)
}

// handle gives a request to its server, and shows it to the judge.
func (c call) handle(ctx context.Context, message proto.Message) (proto.Message, error) {
	if c.run.validate {
		if err := protovalidate.Validate(message); err != nil {
			c.run.fail(keepsScaling, "%s sent an invalid %s: %v", c.from.name, c.method, err)
		}
	}
	switch req := message.(type) {
	case *apiv1.LaunchRequest:
		c.run.noteLaunch(req, c.sent)
	case *internalv1.TransitionRequest:
		c.run.noteClaims(req)
	case *internalv1.CommitRequest:
		c.run.watchCommit(c.to, req)
	}
	request, refused := c.run.spareStuckMachine(message)
	m := c.to.methods[c.method]
	response, err := m.unary(m.service, ctx, func(into any) error {
		share(into, request)
		return nil
	}, nil)
	if err != nil || c.to.ctx.Err() != nil {
		return nil, orUnreachable(err)
	}
	if report, ok := request.(*apiv1.ReportRequest); ok {
		c.run.noteReport(report)
	}
	if refused != nil {
		return refused, nil
	}
	return response.(proto.Message), nil
}

// share fills a message with the fields of another. No service may change what it has sent or received, so a deep copy
// would only hide it from the race detector.
func share(into any, from proto.Message) { shallow.Into(into.(proto.Message), from) }

func orUnreachable(err error) error {
	if err == nil {
		return errUnreachable
	}
	return err
}

func wait(ctx context.Context, d time.Duration) error {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return nil
	case <-ctx.Done():
		return status.FromContextError(ctx.Err()).Err()
	}
}
