package plan

import "slices"

// buyFavoured buys by priority, and sets priority aside only if that is the one way to serve everything.
func (l *layout) buyFavoured(wants []want, optional rank) []want {
	start := l.mark()
	left := l.buyByPriority(wants, optional)
	if len(left) == 0 {
		return nil
	}
	// Work that could have gone to a favoured type may have taken the only nodes that suit what is left.
	l.rollBack(start)
	var short, rest []want
	for _, w := range wants {
		if slices.ContainsFunc(left, func(other want) bool { return other.shape == w.shape }) {
			short = append(short, w)
		} else {
			rest = append(rest, w)
		}
	}
	if len(rest) > 0 && len(l.buyByPriority(short, optional)) == 0 && len(l.buyByPriority(rest, optional)) == 0 {
		return nil
	}
	// Or the favoured types may have used up a limit within which other types would do.
	l.rollBack(start)
	if len(l.buy(wants, optional, l.offers)) == 0 {
		return nil
	}
	l.rollBack(start)
	return l.buyByPriority(wants, optional)
}

// buyByPriority gives the types of each priority all that they can hold before it turns to the next.
func (l *layout) buyByPriority(wants []want, optional rank) []want {
	for offers := l.offers; len(offers) > 0 && len(wants) > 0; {
		level := 1
		for level < len(offers) && offers[level].spec.GetPriority() == offers[0].spec.GetPriority() {
			level++
		}
		// Work that these types cannot hold waits for its own, or it would share out the nodes at hand blindly.
		var held, later []want
		for _, w := range wants {
			if level == len(offers) || slices.ContainsFunc(offers[:level], func(o *offer) bool { return o.node.Fit(&w.Shape, 1) > 0 }) {
				held = append(held, w)
			} else {
				later = append(later, w)
			}
		}
		wants, offers = merged(append(later, l.buy(held, optional, offers[:level])...)), offers[level:]
	}
	return wants
}
