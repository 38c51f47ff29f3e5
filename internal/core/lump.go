package core

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/tickscale/tickscale/internal/policy"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/resources"
)

// A lump is the usage of a node that no listed piece explains. It may be one piece or many, with any selector, so the
// room for it is a guess, and a guess must not cost much.
const (
	// wholeWithin is how many times the cheapest room it may cost to keep a lump in one piece, in case it is one.
	wholeWithin = 2
	// farDearer is how many times its worth a lump may cost at all. It lets on-demand nodes stand in for spot ones.
	farDearer = 5
)

// supply is what could take a lump now.
type supply struct {
	usage *policy.Usage
	spare map[policy.Offering]int64 // the workers that are starting or idle
}

func (c *Core) supply() supply {
	s := supply{c.usage(), map[policy.Offering]int64{}}
	for _, in := range c.ledger.All() {
		if policy.Pending(in.State()) || in.State() == policy.Running && in.Node.Idle() {
			s.spare[in.Offering()]++
		}
	}
	return s
}

// unlisted returns what is left of a usage without the instance's listed work.
func (c *Core) unlisted(in *instance, used map[string]float64) map[string]float64 {
	left, size := map[string]float64{}, policy.ListedSize(c.settings.Config(), in.Record())
	for name, quantity := range used {
		// Stored objects do not move. Other resources, such as the node's own address, no new node would have.
		if name == policy.ObjectStore || size[name] <= 0 {
			continue
		}
		amount := resources.FromFloat(quantity)
		for _, piece := range in.Node.Report().GetWork() {
			amount -= resources.FromFloat(piece.GetResources()[name])
		}
		if amount > 0 {
			left[name] = amount.Float()
		}
	}
	return left
}

// lumpOf returns the request for an instance's lump, or nil if none needs room or only far dearer types are on offer.
func (c *Core) lumpOf(in *instance, now func() supply) *apiv1.Request {
	lump := c.unlisted(in, in.Node.Settled())
	if len(lump) == 0 || keepsWhatStays(in) {
		return nil
	}
	offers, tooDear := c.offersFor(lump, in.Record(), now())
	if tooDear {
		return nil
	}
	// Neither choice is ever taken back, or a second replacement would be bought when the first type returns.
	in.ReplacementSlices = max(in.ReplacementSlices, slicesFor(offers))
	c.narrowLabels(in, slices.DeleteFunc(offers, func(o offer) bool { return o.nodes > in.ReplacementSlices }))

	request := &apiv1.Request{Id: policy.ReplacementID(in.ID()), Replaces: in.ID(), Resources: lump, Count: new(in.ReplacementSlices)}
	for name, amount := range lump {
		if lump[name] = amount / float64(in.ReplacementSlices); resources.IsDevice(name) && lump[name] > 1 {
			lump[name] = math.Ceil(lump[name])
		}
	}
	for _, key := range slices.Sorted(maps.Keys(in.ReplacementLabels)) {
		request.Constraints = append(request.Constraints, &apiv1.LabelConstraint{Key: key, Values: []string{in.ReplacementLabels[key]}})
	}
	return request
}

// offer is so many nodes of one type, which hold a lump between them.
type offer struct {
	labels map[string]string
	nodes  int64
	price  float64
}

// offersFor returns the types that can take a lump now at a fair price, the cheapest first, or says that all which can
// are too dear. A lump is worth what it would cost if every type could be had, or its share of its own node if
// that is more.
func (c *Core) offersFor(lump map[string]float64, own *apiv1.Node, now supply) (offers []offer, tooDear bool) {
	config, worth := c.settings.Config(), math.Inf(1)
	shareOf := func(size map[string]float64) (share float64) {
		for resource, amount := range lump {
			share = max(share, amount/size[resource])
		}
		return share
	}
	ownShare := min(shareOf(policy.ListedSize(config, own)), 1) * policy.NodePrice(config, own)
	for _, o := range policy.Offerings(config) {
		t, share := config.GetNodeTypes()[o.Type], shareOf(o.Resources(config))
		if share > maxWorkers || policy.MaxWorkers(config, o.Type) == 0 {
			continue
		}
		size := policy.GroupSize(t)
		nodes := int64(math.Ceil(share))
		bought := (nodes + size - 1) / size * size
		price := float64(bought) * o.Price(config)
		if price > 0 {
			worth = min(worth, price)
		}
		if short := bought - now.spare[o]; short <= 0 || !c.types.Resting(o.String()) && now.usage.Admit(o, short) == policy.NoLimit {
			offers = append(offers, offer{policy.LastingLabels(t, o.Listing(config)), nodes, price})
		}
	}
	slices.SortStableFunc(offers, func(a, b offer) int { return cmp.Compare(a.price, b.price) })
	fair := slices.DeleteFunc(offers, func(o offer) bool { return o.price > farDearer*max(worth, ownShare) })
	return fair, len(fair) == 0 && len(offers) > 0
}

// slicesFor returns the fewest slices that cost little more than the cheapest offer.
func slicesFor(offers []offer) int64 {
	if len(offers) == 0 {
		return 1
	}
	fewest := offers[0].nodes
	for _, o := range offers {
		if o.price <= wholeWithin*offers[0].price {
			fewest = min(fewest, o.nodes)
		}
	}
	return fewest
}

// narrowLabels decides which labels a lump's room must have. Its work may select on any label of its type, or on its
// accelerator, so at first it must have them all. While no such node can be had, it keeps those of the most alike that can.
func (c *Core) narrowLabels(in *instance, offers []offer) {
	if in.ReplacementLabels == nil {
		in.ReplacementLabels = map[string]string{}
		maps.Copy(in.ReplacementLabels, policy.LastingLabels(c.settings.Type(in.Type()), policy.ListingOf(c.settings.Config(), in.Record())))
	}
	var best map[string]string
	for _, o := range offers {
		shared := maps.Clone(in.ReplacementLabels)
		maps.DeleteFunc(shared, func(key, value string) bool {
			theirs, has := o.labels[key]
			return !has || theirs != value
		})
		if best == nil || len(shared) > len(best) {
			best = shared
		}
	}
	if best != nil {
		in.ReplacementLabels = best
	}
}
