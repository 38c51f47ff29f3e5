package instancemanager

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	internalv1 "github.com/tickscale/tickscale/internal/api/v1"
	"github.com/tickscale/tickscale/internal/policy"
	"github.com/tickscale/tickscale/internal/wait"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/client"
)

const transitionTries = 5

var largeMessage = grpc.MaxCallSendMsgSize(client.MaxMessageSize)

// moment is a tick of one ledger.
type moment struct {
	ledgerID string
	tick     uint64
}

func momentOf(snap *apiv1.Snapshot) moment { return moment{snap.GetLedgerId(), snap.GetTick()} }

// shownBy says whether a snapshot is from this moment or later. Ticks of different ledgers do not compare, so a
// snapshot of another ledger counts as later.
func (m moment) shownBy(snap *apiv1.Snapshot) bool {
	return snap.GetLedgerId() != m.ledgerID || snap.GetTick() >= m.tick
}

// ledgerClient writes to the ledger, and remembers the tick of its newest transition.
type ledgerClient struct {
	rpc internalv1.LedgerServiceClient

	mu      sync.Mutex
	written moment
}

// newest is the newest tick that is known, from snap or from a transition.
func (l *ledgerClient) newest(snap *apiv1.Snapshot) moment {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.written.shownBy(snap) {
		return momentOf(snap)
	}
	return l.written
}

// transition applies steps that were decided on snap. It returns each one's refusal and the tick that shows them.
func (l *ledgerClient) transition(ctx context.Context, snap *apiv1.Snapshot, steps ...*internalv1.Step) ([]string, moment, error) {
	resp, err := l.transitionWithRetry(ctx, &internalv1.TransitionRequest{Steps: steps})
	if err != nil {
		return nil, moment{}, err
	}
	if len(resp.GetRefusals()) != len(steps) {
		return nil, moment{}, fmt.Errorf("the state-manager answered %d of %d steps", len(resp.GetRefusals()), len(steps))
	}
	at := moment{snap.GetLedgerId(), resp.GetTick()}
	l.mu.Lock()
	defer l.mu.Unlock()
	if at.ledgerID != l.written.ledgerID || at.tick > l.written.tick {
		l.written = at
	}
	return resp.GetRefusals(), at, nil
}

// claimTerminate must come before any call that may end the machines of those nodes that are TERMINATING.
// It returns the ids of those that must be spared after all.
func (l *ledgerClient) claimTerminate(ctx context.Context, nodes []*apiv1.Node) (spared map[string]bool, err error) {
	claim := &internalv1.ClaimTerminate{}
	for _, n := range nodes {
		if n.GetState() == policy.Terminating && n.GetInstance().GetTerminateSentTick() == 0 {
			claim.InstanceIds = append(claim.InstanceIds, n.GetId())
		}
	}
	if len(claim.GetInstanceIds()) == 0 {
		return nil, nil
	}
	step := &internalv1.Step{Kind: &internalv1.Step_ClaimTerminate{ClaimTerminate: claim}}
	resp, err := l.transitionWithRetry(ctx, &internalv1.TransitionRequest{Steps: []*internalv1.Step{step}})
	if err != nil {
		return nil, fmt.Errorf("claiming terminations: %w", err)
	}
	if refusal := strings.Join(resp.GetRefusals(), ""); refusal != "" {
		return nil, fmt.Errorf("claiming terminations: %s", refusal)
	}
	spared = map[string]bool{}
	for _, id := range resp.GetSparedInstanceIds() {
		spared[id] = true
	}
	return spared, nil
}

// transitionWithRetry repeats a request a few times, as every step allows. What is lost all the same is redone from a later snapshot.
func (l *ledgerClient) transitionWithRetry(ctx context.Context, req *internalv1.TransitionRequest) (*internalv1.TransitionResponse, error) {
	for try := 1; ; try++ {
		callCtx, cancel := context.WithTimeout(ctx, ledgerTimeout)
		resp, err := l.rpc.Transition(callCtx, req, largeMessage)
		cancel()
		if err == nil || try == transitionTries || status.Code(err) == codes.InvalidArgument || !wait.For(ctx, 50*time.Millisecond<<try) {
			return resp, err
		}
	}
}

func (l *ledgerClient) reportMachines(ctx context.Context, req *internalv1.ReportMachinesRequest) error {
	ctx, cancel := context.WithTimeout(ctx, ledgerTimeout)
	defer cancel()
	_, err := l.rpc.ReportMachines(ctx, req, largeMessage)
	return err
}

func (l *ledgerClient) setConfig(ctx context.Context, req *internalv1.SetConfigRequest) (*internalv1.SetConfigResponse, error) {
	ctx, cancel := context.WithTimeout(ctx, ledgerTimeout)
	defer cancel()
	return l.rpc.SetConfig(ctx, req, largeMessage)
}
