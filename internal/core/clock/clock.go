// Package clock is the core's sense of time: the caller's wall time, and the ticks.
//
// A rule that waits asks the clock whether its moment has come, and the clock remembers the earliest that has not.
// So the next timer is known without a second copy of any rule.
package clock

import "time"

// Clock is shared by all parts of one core.
type Clock struct {
	now, wakeAt time.Time
	tick        uint64
}

// New returns a clock whose newest snapshot had the given tick.
func New(now time.Time, tick uint64) *Clock { return &Clock{now: now, tick: tick} }

// Now is the time of the input that is being applied.
func (c *Clock) Now() time.Time { return c.now }

// Set moves to the time of the next input.
func (c *Clock) Set(now time.Time) { c.now = now }

// Tick is that of the newest snapshot.
func (c *Clock) Tick() uint64 { return c.tick }

// NextTick is the first tick that will show what has happened so far.
func (c *Clock) NextTick() uint64 { return c.tick + 1 }

// AdvanceTo raises the tick. Ticks never fall.
func (c *Clock) AdvanceTo(tick uint64) { c.tick = max(c.tick, tick) }

// Reached says whether a moment has come. If it has not, it becomes a timer.
func (c *Clock) Reached(moment time.Time) bool {
	if !c.now.Before(moment) {
		return true
	}
	c.Wake(moment)
	return false
}

// Elapsed says whether a span has passed since a moment. If it has not, its end becomes a timer.
func (c *Clock) Elapsed(since time.Time, span time.Duration) bool { return c.Reached(since.Add(span)) }

// Spent says whether a running count of time has reached its limit. If it has not, that becomes a timer.
func (c *Clock) Spent(used, limit time.Duration) bool {
	return used >= limit || c.Reached(c.now.Add(limit-used))
}

// Wake sets a timer.
func (c *Clock) Wake(at time.Time) {
	if c.wakeAt.IsZero() || at.Before(c.wakeAt) {
		c.wakeAt = at
	}
}

// WakeAt is the earliest timer, or zero if there is none.
func (c *Clock) WakeAt() time.Time { return c.wakeAt }

// ClearTimers forgets all timers. A tick does so before it runs the rules, which set theirs again.
func (c *Clock) ClearTimers() { c.wakeAt = time.Time{} }
