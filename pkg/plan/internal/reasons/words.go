package reasons

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/tickscale/tickscale/internal/policy"
	"github.com/tickscale/tickscale/pkg/plan/internal/input"
	"github.com/tickscale/tickscale/pkg/resources"
)

// mostListed bounds the names in one sentence.
const mostListed = 3

func plural(count int64, noun string) string {
	if count != 1 {
		noun += "s"
	}
	return strconv.FormatInt(count, 10) + " " + noun
}

// listed joins the first few of some phrases, and counts the rest.
func listed(phrases []string) string {
	switch last := len(phrases) - 1; {
	case last < 1:
		return strings.Join(phrases, "")
	case last < mostListed:
		return strings.Join(phrases[:last], ", ") + " and " + phrases[last]
	}
	return fmt.Sprintf("%s and %d more", strings.Join(phrases[:mostListed], ", "), len(phrases)-mostListed)
}

func duration(seconds float64) string {
	const longest = 100 * 365 * 24 * time.Hour
	d := time.Duration(min(seconds, longest.Seconds()) * float64(time.Second))
	if d >= 10*time.Second {
		return d.Round(time.Second).String()
	}
	return d.Round(time.Millisecond).String()
}

// perHour prints a price. It names no currency, since the config does not.
func perHour(price float64) string {
	return strconv.FormatFloat(math.Round(price*1e4)/1e4, 'f', -1, 64) + "/h"
}

// describeShape names a shape by the first of its requests that is served.
func (r *Writer) describeShape(s *input.Shape) string {
	a := s.Requests[0]
	for _, other := range s.Requests {
		if r.outcome.Served(other) > 0 {
			a = other
			break
		}
	}
	if a.Gang.PacksStrictly() {
		return describeGang(a.Gang)
	}
	text := "{" + resources.DescribeRequest(a.Request) + "}"
	switch {
	case a.Gang != nil && len(s.Requests) == 1:
		return text + " of " + describeGang(a.Gang)
	case a.Gang != nil:
		return text + " of gangs"
	case a.Rank == input.RankMinimum:
		return text + " of the minimum"
	case a.Rank == input.RankHeadroom:
		return text + " of headroom"
	}
	return text
}

func describeGang(g *input.Gang) string {
	if g.GetName() != "" {
		return "gang " + g.GetName()
	}
	if g.GetId() == "" {
		return policy.RequestName(policy.Gangs, g.Index)
	}
	return "gang " + g.GetId()
}
