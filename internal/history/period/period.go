// Package period does arithmetic on stretches of time.
package period

import (
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// Period includes Since, and not Until.
type Period struct{ Since, Until time.Time }

// All holds every time that can be recorded.
var All = Period{time.Unix(0, 0).UTC(), time.Date(2200, time.January, 1, 0, 0, 0, 0, time.UTC)}

// Of reads a message. An absent end is open.
func Of(message *apiv1.Period) Period {
	p := All
	if since := message.GetSince(); since != nil {
		p.Since = Clamp(since.AsTime())
	}
	if until := message.GetUntil(); until != nil {
		p.Until = Clamp(until.AsTime())
	}
	return p
}

// Clamp returns the time within All that is nearest to t.
func Clamp(t time.Time) time.Time { return earlier(later(t, All.Since), All.Until) }

// Proto returns the period as a message.
func (p Period) Proto() *apiv1.Period {
	return &apiv1.Period{Since: timestamppb.New(p.Since), Until: timestamppb.New(p.Until)}
}

// Length is never negative.
func (p Period) Length() time.Duration { return max(0, p.Until.Sub(p.Since)) }

// Holds says whether a time lies in the period.
func (p Period) Holds(t time.Time) bool { return !t.Before(p.Since) && t.Before(p.Until) }

// Within returns the part of p that lies in another period. Its length may be 0.
func (p Period) Within(other Period) Period {
	return Period{later(p.Since, other.Since), earlier(p.Until, other.Until)}
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

func earlier(a, b time.Time) time.Time {
	if a.Before(b) {
		return a
	}
	return b
}

// Set is periods in order, none of which touch.
type Set []Period

// With returns the set with more periods. Like append, it may reuse the set's memory.
func (s Set) With(periods ...Period) Set {
	for _, p := range periods {
		if p.Length() == 0 {
			continue
		}
		first, _ := slices.BinarySearchFunc(s, p.Since, func(old Period, t time.Time) int { return old.Until.Compare(t) })
		end := first
		for ; end < len(s) && !s[end].Since.After(p.Until); end++ {
			p = Period{earlier(p.Since, s[end].Since), later(p.Until, s[end].Until)}
		}
		s = slices.Replace(s, first, end, p)
	}
	return s
}

// Within returns the parts of the set that lie in a period.
func (s Set) Within(window Period) (parts Set) {
	for _, p := range s {
		parts = parts.With(p.Within(window))
	}
	return parts
}

// Length is the sum of the periods' lengths.
func (s Set) Length() (sum time.Duration) {
	for _, p := range s {
		sum += p.Length()
	}
	return sum
}

// Extent returns the period from the start of a set that is not empty to its end.
func (s Set) Extent() Period { return Period{s[0].Since, s[len(s)-1].Until} }

// Gaps returns the parts of a period that the set lacks.
func (s Set) Gaps(window Period) (gaps Set) {
	from := window.Since
	for _, p := range s.Within(window) {
		gaps, from = gaps.With(Period{from, p.Since}), p.Until
	}
	return gaps.With(Period{from, window.Until})
}

// SetOf reads messages.
func SetOf(messages []*apiv1.Period) (s Set) {
	for _, message := range messages {
		s = s.With(Of(message))
	}
	return s
}

// Proto returns the set as messages.
func (s Set) Proto() (messages []*apiv1.Period) {
	for _, p := range s {
		messages = append(messages, p.Proto())
	}
	return messages
}
