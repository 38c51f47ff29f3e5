package arrange

import (
	"slices"
	"sort"

	"github.com/tickscale/tickscale/pkg/plan/internal/input"
	"github.com/tickscale/tickscale/pkg/plan/internal/pack"
)

// membersTried bounds the members that are looked at for one piece.
const membersTried = 16

// dealer turns loads of classes into loads of their members.
//
// A load of mean shapes leaves some slack on its node. Each piece becomes the largest member that the slack pays for,
// and a member below the mean adds to the slack. So large and small members meet on a node, and it ends up full.
type dealer struct {
	classes []input.Class
	slack   map[account]float64
	room    pack.Node
	load    []input.Pieces
	counts  []*int64 // for each step of the load, what is left of its shape
}

type account struct {
	minimum  bool
	resource int
}

// deal returns a load for a node, and on how many such nodes it is taken from the classes, up to `most`.
// If `whole` is set and a piece of the plan finds no member, it takes nothing. The next call overwrites the load.
func (d *dealer) deal(room *pack.Node, planned pack.Load, most int64, whole bool) (load []input.Pieces, nodes int64) {
	d.measureSlack(room, planned)
	d.room.Set(room)
	d.load, d.counts = d.load[:0], d.counts[:0]
	for _, step := range planned {
		c := &d.classes[step.Item]
		if c.Index >= 0 {
			d.take(&c.Pieces, step.Count)
			continue
		}
		count := step.Count
		for count > 0 {
			member, affordable := d.choose(c)
			if member == nil {
				break
			}
			taken := d.take(member, min(count, affordable))
			if count -= taken; taken == 0 {
				break
			}
			for i, u := range member.Uses {
				d.slack[account{c.Rank == input.RankMinimum, u.Resource}] += float64((c.Uses[i].Amount - u.Amount) * float64(taken))
			}
		}
		if whole && count > 0 {
			for i, p := range d.load {
				*d.counts[i] += p.Count
			}
			return nil, 0
		}
	}
	return d.load, d.repeat(planned, most)
}

func (d *dealer) measureSlack(room *pack.Node, planned pack.Load) {
	if !slices.ContainsFunc(planned, func(step pack.Step) bool { return d.classes[step.Item].Index < 0 }) {
		return
	}
	d.room.Set(room)
	for _, step := range planned {
		d.room.Take(&d.classes[step.Item].Piece, step.Count)
	}
	if clear(d.slack); d.slack == nil {
		d.slack = map[account]float64{}
	}
	for layer := range d.room.Rooms {
		for i := range d.room.Rooms[layer].Len() {
			resource, free := d.room.Rooms[layer].At(i)
			d.slack[account{pack.Layer(layer) == pack.Floor, resource}] = float64(free)
		}
	}
}

// choose returns the largest member that the slack pays for, and how many of it. Failing that it returns the smallest.
func (d *dealer) choose(c *input.Class) (member *input.Pieces, count int64) {
	slack := func(use int) float64 { return d.slack[account{c.Rank == input.RankMinimum, c.Uses[use].Resource}] }
	limit := c.Uses[c.Widest].Amount + slack(c.Widest)
	end := sort.Search(len(c.Members), func(i int) bool { return c.Members[i].Uses[c.Widest].Amount > limit })
	for at := end - 1; at >= max(0, end-membersTried); at-- {
		m := &c.Members[at]
		affordable := float64(m.Count)
		for i, u := range m.Uses {
			if excess := u.Amount - c.Uses[i].Amount; excess > 0 {
				affordable = min(affordable, slack(i)/excess)
			}
		}
		if affordable >= 1 {
			return m, int64(affordable)
		}
	}
	if at := slices.IndexFunc(c.Members, func(m input.Pieces) bool { return m.Count > 0 }); at >= 0 {
		return &c.Members[at], c.Members[at].Count
	}
	return nil, 0
}

// take puts as many pieces as fit on the node, up to `most`.
func (d *dealer) take(p *input.Pieces, most int64) int64 {
	count := d.room.Take(&p.Piece, min(most, p.Count))
	if count > 0 {
		p.Count -= count
		d.load, d.counts = append(d.load, p.Times(count)), append(d.counts, &p.Count)
	}
	return count
}

// repeat takes the load for as many more nodes as there are pieces for, and returns how many nodes that makes.
func (d *dealer) repeat(planned pack.Load, most int64) (nodes int64) {
	if len(d.load) == 0 {
		return 0
	}
	more := most - 1
	if more > 0 {
		each := map[*int64]int64{}
		for i, p := range d.load {
			each[d.counts[i]] += p.Count
			more = min(more, *d.counts[i]/each[d.counts[i]])
		}
	}
	for i, p := range d.load {
		*d.counts[i] -= more * p.Count
	}
	for _, step := range planned {
		c := &d.classes[step.Item]
		c.Members = slices.DeleteFunc(c.Members, func(m input.Pieces) bool { return m.Count == 0 })
	}
	return 1 + more
}
