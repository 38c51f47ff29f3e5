package plan

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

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
	d := time.Duration(min(seconds, century.Seconds()) * float64(time.Second))
	if d >= 10*time.Second {
		return d.Round(time.Second).String()
	}
	return d.Round(time.Millisecond).String()
}

// perHour prints a price. It names no currency, since the config does not.
func perHour(price float64) string {
	return strconv.FormatFloat(math.Round(price*1e4)/1e4, 'f', -1, 64) + "/h"
}

func describeUse(h *host) string {
	used := h.GetUsedNow()
	if len(used) == 0 {
		used = h.GetUsed()
	}
	if !anyUsed(used) {
		return "it is busy: it uses no resource, but the framework reports work or data on it"
	}
	return "it is busy, using " + resources.Describe(used)
}

// describe names a shape by the first request for it.
func (s *shape) describe() string {
	a := s.asks[0]
	for _, other := range s.asks {
		if other.served > 0 {
			a = other
			break
		}
	}
	if a.gang.packsStrictly() {
		return a.gang.describe()
	}
	text := "{" + resources.DescribeRequest(a.Request) + "}"
	switch {
	case a.gang != nil && len(s.asks) == 1:
		return text + " of " + a.gang.describe()
	case a.gang != nil:
		return text + " of gangs"
	case a.rank == rankMinimum:
		return text + " of the minimum"
	case a.rank == rankHeadroom:
		return text + " of headroom"
	}
	return text
}

func (g *gang) describe() string {
	if g.GetId() == "" {
		return "gangs/" + strconv.Itoa(g.index)
	}
	return "gang " + g.GetId()
}
