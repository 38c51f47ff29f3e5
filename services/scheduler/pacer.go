package scheduler

import "time"

const (
	// Planning takes at most one part in this many of the time,
	paceDivisor = 5
	// after this much at full speed. A small cluster, or a first burst on a large one, never waits.
	paceBurst = 300 * time.Millisecond
	// longestPause keeps one very slow plan from holding up the next for long.
	longestPause = 3 * time.Second
)

// pacer bounds the share of the time that goes to planning.
type pacer struct {
	repaid time.Time // when the planning done so far is within its share
}

func (p *pacer) spend(start time.Time, took time.Duration) {
	if p.repaid.Before(start) {
		p.repaid = start
	}
	p.repaid = p.repaid.Add(paceDivisor * took)
	if latest := start.Add(took + longestPause + paceDivisor*paceBurst); p.repaid.After(latest) {
		p.repaid = latest
	}
}

// pause returns how long to wait before the next plan.
func (p *pacer) pause(now time.Time) time.Duration {
	if p.repaid.IsZero() {
		return 0
	}
	return max(0, p.repaid.Sub(now)-paceDivisor*paceBurst)
}
