package plan

import "slices"

// gangRetries bounds how often a gang that does not fit makes the planner pack all that came before it again.
const gangRetries = 4

// arrange serves the workload on some hosts and on what the market offers.
func (p *planner) arrange(m *market, hosts []*host) *layout {
	effort := int64(planEffort)
	l := p.newLayout(m, hosts, &effort)
	if len(p.shapes) == 0 {
		return l
	}
	wants, gangs := l.hopeful()
	if !l.serveTogether(wants, gangs) {
		l = l.serveInOrder(wants, gangs)
	}
	l.tidy()
	// Tidying frees slots and room, which something unmet may be able to use.
	wants, gangs = l.hopeful()
	l.serve(wants[rankMinimum], rankMinimum)
	l = l.admit(gangs, nil, 0)
	l.serve(wants[rankDemand], rankDemand)
	l.serve(wants[rankHeadroom], rankHeadroom)
	l.admitOnRoomLeft()
	return l
}

// hopeful returns the pieces and gangs that are not yet served, less those that plainly cannot be.
func (l *layout) hopeful() (wants [ranks][]want, gangs []*gang) {
	served := l.served()
	for i, s := range l.shapes {
		if s.rank != rankGang && served[i] < s.count {
			if count := l.capacity(s, s.count-served[i]); count > 0 {
				wants[s.rank] = append(wants[s.rank], want{s, count})
			}
		}
	}
	var verdicts map[string]bool
	for _, g := range l.gangs {
		if g.invalid != nil || l.admitted[g.index] || l.awaitsRetry(g) {
			continue
		}
		hope, known := verdicts[g.key]
		if !known {
			if verdicts == nil {
				verdicts = map[string]bool{}
			}
			hope = l.mayHold(g)
			verdicts[g.key] = hope
		}
		if hope {
			gangs = append(gangs, g)
		}
	}
	return wants, gangs
}

func (l *layout) mayHold(g *gang) bool {
	return !slices.ContainsFunc(g.wants, func(w want) bool { return l.capacity(w.shape, w.count) < w.count })
}

// serveTogether packs everything as one problem, which is cheapest. That stands if only the last rank comes short,
// since then no choice was made against the order of service. Otherwise it places nothing.
func (l *layout) serveTogether(wants [ranks][]want, gangs []*gang) bool {
	wants[rankGang] = wantsOf(gangs)
	optional := ranks - 1
	for optional > 0 && len(wants[optional]) == 0 {
		optional--
	}
	if optional == rankGang { // a gang is never served in part
		optional++
	}
	start := l.mark()
	if slices.ContainsFunc(l.serve(slices.Concat(wants[:]...), optional), func(w want) bool { return w.rank < optional }) {
		l.rollBack(start)
		return false
	}
	for _, g := range gangs {
		l.admitted[g.index] = true
	}
	return true
}

// serveInOrder serves one rank after another to learn what the limits allow, then tries to pack just that together.
func (l *layout) serveInOrder(wants [ranks][]want, gangs []*gang) *layout {
	wants[rankMinimum] = less(wants[rankMinimum], l.serve(wants[rankMinimum], rankMinimum))
	l = l.admit(gangs, wants[rankMinimum], gangRetries)
	gangs = slices.DeleteFunc(gangs, func(g *gang) bool { return !l.admitted[g.index] })
	demand := wants[rankDemand]
	if len(wants[rankHeadroom]) > 0 {
		wants[rankDemand], demand = less(demand, l.serve(demand, rankDemand)), nil
	}
	if together := l.blank(); together.serveTogether(wants, gangs) {
		return together
	}
	l.serve(demand, rankDemand)
	l.serve(wants[rankHeadroom], rankHeadroom)
	return l
}

// admit serves gangs in their order, each whole or not at all, on a layout that holds `earlier`.
// While they fit it takes them in ever larger runs, so that thousands need few searches.
func (l *layout) admit(gangs []*gang, earlier []want, retries int) *layout {
	if len(gangs) == 0 {
		return l
	}
	earlier = slices.Clip(earlier)
	refused := map[string]bool{}
	for size := 1; len(gangs) > 0; {
		run := gangs[:min(size, len(gangs))]
		wants := wantsOf(run)
		fits := false
		if !refused[run[0].key] {
			fits = l.mayHold(run[0]) && l.serveWhole(wants)
			if !fits && size == 1 && retries > 0 && len(earlier) > 0 {
				retries--
				if again := l.blank(); again.serveWhole(slices.Concat(earlier, wants)) {
					again.admitted, l, fits = l.admitted, again, true
				}
			}
		}
		switch {
		case fits:
			for _, g := range run {
				l.admitted[g.index] = true
			}
			earlier, gangs, size = append(earlier, wants...), gangs[len(run):], 2*size
		case size > 1:
			size = 1
		default:
			refused[run[0].key], gangs = true, gangs[1:]
		}
	}
	return l
}

// serveWhole places all of the wants or none.
func (l *layout) serveWhole(wants []want) bool {
	start := l.mark()
	if len(l.serve(wants, ranks)) > 0 {
		l.rollBack(start)
		return false
	}
	return true
}

func wantsOf(gangs []*gang) (wants []want) {
	for _, g := range gangs {
		wants = append(wants, g.wants...)
	}
	return wants
}

// less returns the wants without those that were left over.
func less(wants, left []want) []want {
	counts := make(map[*shape]int64, len(left))
	for _, w := range left {
		counts[w.shape] += w.count
	}
	var rest []want
	for _, w := range wants {
		if w.count -= counts[w.shape]; w.count > 0 {
			rest = append(rest, w)
		}
	}
	return rest
}
