package input

import (
	"cmp"
	"encoding/binary"
	"math"
	"slices"

	"github.com/tickscale/tickscale/pkg/plan/internal/pack"
	"github.com/tickscale/tickscale/pkg/resources"
)

// Class is pieces of near-equal shapes, which a search treats as one shape.
type Class struct {
	// Pieces counts all the members. Where there are several, its shape is their mean, and is not the workload's.
	Pieces
	// Members is nil for a class of one shape. They need the same resources, and rise in the one that is Widest.
	Members []Pieces
	// Widest is the place, in each member's Uses, of the resource in which they differ most.
	Widest int

	spread float64 // how far the members are from the mean in that resource, as a share of all that is needed of it
	mean   float64
}

// Unclassed returns a class for each shape.
func Unclassed(pieces []Pieces) []Class {
	classes := make([]Class, len(pieces))
	for i, p := range pieces {
		classes[i].Pieces = p
	}
	return classes
}

// Classify puts pieces into classes. It starts with one for each kind, of which the members differ in nothing but
// amounts, and cuts the widest in two for as long as there are fewer than `most`, and at least `most`/2 times.
func (w *Workload) Classify(pieces []Pieces, most int) []Class {
	var classes []Class
	var key []byte
	kinds, needed := map[string]int{}, make([]float64, w.space.Len())
	for _, p := range pieces {
		key = p.Piece.Filter().AppendKey(append(key[:0], byte(p.Rank)))
		for _, u := range p.Uses {
			key = binary.AppendUvarint(key, uint64(u.Resource))
			needed[u.Resource] += float64(u.Amount * float64(p.Count))
		}
		at, known := kinds[string(key)]
		if compound := p.Requests[0].Gang.PacksStrictly(); compound || !known || classes[at].Count > mostPieces {
			at, classes = len(classes), append(classes, Class{})
			if !compound {
				kinds[string(key)] = at
			}
		}
		classes[at].Members, classes[at].Count = append(classes[at].Members, p), classes[at].Count+p.Count
	}
	for resource := range needed {
		if w.isDevice(resource) { // a small step in a share of a device may halve what fits, so it weighs more
			needed[resource] /= 4
		}
	}
	for i := range classes {
		classes[i].measure(needed)
	}
	for range max(most-len(classes), most/2) {
		widest := &classes[0]
		for i := range classes {
			if classes[i].spread > widest.spread {
				widest = &classes[i]
			}
		}
		if widest.spread == 0 {
			break
		}
		upper := widest.cut(needed)
		classes = append(classes, upper)
	}
	for i := range classes {
		w.finish(&classes[i])
	}
	return classes
}

func (c *Class) measure(needed []float64) {
	c.Count, c.spread = 0, 0
	for _, m := range c.Members {
		c.Count += m.Count
	}
	for i, u := range c.Members[0].Uses {
		mean, spread, differ := c.meanOf(i), 0.0, false
		for _, m := range c.Members {
			spread += float64(math.Abs(m.Uses[i].Amount-mean) * float64(m.Count))
			differ = differ || m.Uses[i].Amount != u.Amount
		}
		if spread /= needed[u.Resource]; differ && spread > c.spread {
			c.Widest, c.spread, c.mean = i, spread, mean
		}
	}
}

func (c *Class) meanOf(use int) (mean float64) {
	for _, m := range c.Members {
		mean += float64(m.Uses[use].Amount * float64(m.Count))
	}
	return mean / float64(c.Count)
}

func (c *Class) sort() {
	slices.SortFunc(c.Members, func(a, b Pieces) int {
		return cmp.Or(cmp.Compare(a.Uses[c.Widest].Amount, b.Uses[c.Widest].Amount), cmp.Compare(a.Index, b.Index))
	})
}

// cut keeps the members below the mean, and returns a class of the others. Neither is empty.
func (c *Class) cut(needed []float64) (upper Class) {
	c.sort()
	at := 1
	for at < len(c.Members)-1 && c.Members[at].Uses[c.Widest].Amount < c.mean {
		at++
	}
	c.Members, upper.Members = c.Members[:at], c.Members[at:]
	c.measure(needed)
	upper.measure(needed)
	return upper
}

// finish gives a class its shape. Of a device it takes the most that a member needs, since shares do not average.
func (w *Workload) finish(c *Class) {
	first := c.Members[0]
	if len(c.Members) == 1 {
		c.Pieces, c.Members = first, nil
		return
	}
	c.sort()
	amounts := map[string]float64{}
	for i, u := range first.Uses {
		least, most := u.Amount, u.Amount
		for _, m := range c.Members {
			least, most = min(least, m.Uses[i].Amount), max(most, m.Uses[i].Amount)
		}
		if !w.isDevice(u.Resource) {
			most = min(most, max(least, c.meanOf(i)))
		}
		amounts[w.space.Name(u.Resource)] = most / float64(resources.Unit)
	}
	need := w.space.Need(amounts)
	c.Shape = &Shape{Rank: first.Rank, Index: -1, Parts: []pack.Part{{Need: need, Count: 1}}}
	c.Piece = pack.NewShape(first.Rank.layer(), *first.Piece.Filter(), need)
	c.Uses = c.Piece.Uses()
	for _, m := range c.Members {
		c.Size += float64(m.Size*float64(m.Count)) / float64(c.Count)
	}
	// Whatever holds the mean holds the least of each resource, so the index may look for that.
	c.reaches = first.reaches
	for _, m := range c.Members {
		for i, reaches := range m.reaches {
			c.reaches[i] = min(c.reaches[i], reaches)
		}
	}
}
