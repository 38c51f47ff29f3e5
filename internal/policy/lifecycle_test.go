package policy

import (
	"errors"
	"slices"
	"testing"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

func TestEveryStateOfTheAPICanEnd(t *testing.T) {
	for number := range apiv1.Node_State_name {
		start := State(number)
		if start == apiv1.Node_UNSPECIFIED {
			continue
		}
		reached := []State{start}
		for i := 0; i < len(reached); i++ {
			for _, to := range transitions[reached[i]] {
				if !slices.Contains(reached, to) {
					reached = append(reached, to)
				}
			}
		}
		if !Known(start) || !slices.ContainsFunc(reached, Ended) {
			t.Errorf("%v reaches only %v", start, reached)
		}
	}
}

func TestOnlyAStoppedOrEndedInstanceHasItsMachineEnded(t *testing.T) {
	for from, events := range transitions {
		for event, to := range events {
			if to == Terminating && from != Stopped && from != Terminated {
				t.Errorf("%s takes %v straight to %v", event, from, to)
			}
		}
	}
}

func TestAnEventOutOfTurnChangesNothing(t *testing.T) {
	for _, from := range []State{Running, State(99)} {
		if to, err := Next(from, Terminate); to != from || !errors.Is(err, ErrTransition) {
			t.Errorf("Next(%v, Terminate) = %v, %v", from, to, err)
		}
	}
}
