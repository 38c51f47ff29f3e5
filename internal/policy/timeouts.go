package policy

import (
	"cmp"
	"math"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// The waits that no setting changes, and that both the ledger and its explanations name.
const (
	// ConfigSettles is how long a config must stand before it may drain a busy node. A file that was saved half-written
	// is mended in that time.
	ConfigSettles = 2 * time.Minute
	// PartialViewLasts is the longest that reports are assumed to go on lacking a node that is alive.
	PartialViewLasts = 2 * time.Minute
)

// Timeouts bound the states that wait on the outside.
type Timeouts struct {
	Request, Join, DrainAnswer, Drain, Terminate time.Duration
}

// TimeoutsOf returns a config's time-outs, with defaults for those it leaves out.
func TimeoutsOf(config *apiv1.Config) Timeouts {
	or := func(d *durationpb.Duration, fallback time.Duration) time.Duration {
		if d == nil {
			return fallback
		}
		return d.AsDuration()
	}
	t := config.GetTimeouts()
	return Timeouts{
		Request:     or(t.GetRequest(), 10*time.Minute),
		Join:        or(t.GetJoin(), 30*time.Minute),
		DrainAnswer: or(t.GetDrainAnswer(), 30*time.Second),
		Drain:       or(t.GetDrain(), time.Hour),
		Terminate:   or(t.GetTerminate(), 5*time.Minute),
	}
}

// Never is the time-out that never passes.
const Never = time.Duration(math.MaxInt64)

const defaultIdleTimeout = 5 * time.Minute

// IdleTimeout returns how long a node of a type, as it is written, may be idle, or Never.
func IdleTimeout(config *apiv1.Config, typeName string) time.Duration {
	return Offering{Type: typeName}.IdleTimeout(config)
}

// IdleTimeout returns how long a node of the offering may be idle, or Never.
func (o Offering) IdleTimeout(config *apiv1.Config) time.Duration {
	const century = 100 * 365 * 24 * time.Hour
	nodeType, timeout := config.GetNodeTypes()[o.Type], defaultIdleTimeout
	if given := cmp.Or(nodeType.GetIdleTimeout(), config.GetIdleTimeout()); given != nil {
		timeout = given.AsDuration()
	}
	if short, applies := shortIdleTimeout(config, o); applies {
		timeout = min(timeout, short)
	}
	if timeout >= century {
		return Never
	}
	return timeout
}

// clockSkew is how far a node's clock may trail ours. Ray retries a task for free only if its node ends after the deadline.
const clockSkew = 2 * time.Second

// EndOf returns when the machine of a forced drain is ended, whatever still runs on it.
func EndOf(drain *apiv1.Drain) time.Time { return drain.GetDeadline().AsTime().Add(clockSkew) }
