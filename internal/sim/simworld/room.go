package simworld

import (
	"maps"
	"slices"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/resources"
)

// unit is a whole 1 of a resource.
const unit = int64(resources.Unit)

func exact(quantity float64) int64 { return int64(resources.FromFloat(quantity)) }

// need is what one piece of work takes of one resource.
type need struct {
	name   string
	amount int64
}

// pool is one resource of a node.
type pool struct {
	name        string
	total, used int64
	devices     []int64 // the used share of each, if the resource is a device
}

// room is a node's resources, sorted by name.
type room []pool

// hold is what a run has taken from one pool.
type hold struct {
	pool    *pool
	amount  int64
	devices []int64
}

func newRoom(total map[string]float64) room {
	r := make(room, 0, len(total))
	for _, name := range slices.Sorted(maps.Keys(total)) {
		p := pool{name: name, total: exact(total[name])}
		if resources.IsDevice(name) {
			p.devices = make([]int64, min(p.total/unit, resources.MaxDevices))
		}
		r = append(r, p)
	}
	return r
}

func (r room) pool(name string) *pool {
	for i := range r {
		if r[i].name == name {
			return &r[i]
		}
	}
	return nil
}

func (r room) hasDevices() bool {
	return slices.ContainsFunc(r, func(p pool) bool { return len(p.devices) > 0 })
}

// fits returns how many pieces there is room for, up to limit.
func (r room) fits(needs []need, limit int64) int64 {
	for _, n := range needs {
		p := r.pool(n.name)
		if p == nil {
			return 0
		}
		if limit = min(limit, p.fits(n.amount)); limit == 0 {
			return 0
		}
	}
	return limit
}

func (p *pool) fits(amount int64) int64 {
	if p.devices == nil {
		return (p.total - p.used) / amount
	}
	var pieces, untouched int64
	for _, used := range p.devices {
		pieces += (unit - used) / amount
		if used == 0 {
			untouched += unit
		}
	}
	if amount < unit {
		return pieces
	}
	return untouched / amount
}

// take books room for pieces that fit.
func (r room) take(needs []need, count int64) []hold {
	holds := make([]hold, len(needs))
	for i, n := range needs {
		p := r.pool(n.name)
		p.used += n.amount * count
		holds[i] = hold{pool: p, amount: n.amount * count}
		if p.devices != nil {
			holds[i].devices = p.takeDevices(n.amount, count)
		}
	}
	return holds
}

// takeDevices puts each share on the fullest device that has room for it.
func (p *pool) takeDevices(amount, count int64) []int64 {
	share := min(amount, unit)
	taken := make([]int64, len(p.devices))
	for left := count * (amount / share); left > 0; {
		best := -1
		for i, used := range p.devices {
			if used+share <= unit && (best < 0 || used > p.devices[best]) {
				best = i
			}
		}
		shares := min(left, (unit-p.devices[best])/share)
		p.devices[best] += shares * share
		taken[best] += shares * share
		left -= shares
	}
	return taken
}

func release(holds []hold) {
	for _, h := range holds {
		h.pool.used -= h.amount
		for i, share := range h.devices {
			h.pool.devices[i] -= share
		}
	}
}

func (r room) usage() (used map[string]float64, devices []*apiv1.Devices) {
	for _, p := range r {
		if p.used == 0 {
			continue
		}
		if used == nil {
			used = map[string]float64{}
		}
		used[p.name] = resources.Amount(p.used).Float()
		if p.devices != nil {
			shares := make([]float64, len(p.devices))
			for i, share := range p.devices {
				shares[i] = resources.Amount(share).Float()
			}
			devices = append(devices, &apiv1.Devices{Resource: p.name, Used: shares})
		}
	}
	return used, devices
}
