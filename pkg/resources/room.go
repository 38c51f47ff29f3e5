package resources

import (
	"encoding/binary"
	"math"
	"slices"
)

// Room is what is free on one node. Assigning a Room shares its memory; use Clone or Set for a copy.
type Room struct {
	slots  []slot  // sorted by id
	shares []int16 // the free share of each device
}

// slot is what is free of one resource. A device resource owns shares[first:first+devices], and free is their sum.
type slot struct {
	id             int32
	first, devices uint16
	free           Amount
}

const untouched = int16(Unit)

func (r *Room) addDevices(id int32, total, used Amount, layout []float64) {
	count := int(min(total/Unit, MaxDevices))
	if count == 0 {
		return
	}
	s := slot{id: id, first: uint16(len(r.shares)), devices: uint16(count)}
	r.shares = slices.Grow(r.shares, count)
	for i := range count {
		taken := used // what a short layout does not account for fills the remaining devices
		if i < len(layout) {
			taken = FromFloat(layout[i])
		}
		taken = min(taken, Unit)
		used = max(0, used-taken)
		r.shares = append(r.shares, int16(Unit-taken))
		s.free += Unit - taken
	}
	r.slots = append(r.slots, s)
}

func (r *Room) sharesOf(s *slot) []int16 { return r.shares[s.first : s.first+s.devices] }

// Clone returns a copy.
func (r *Room) Clone() Room { return Room{slices.Clone(r.slots), slices.Clone(r.shares)} }

// Set makes the room a copy of another, reusing its own memory.
func (r *Room) Set(other *Room) {
	r.slots = append(r.slots[:0], other.slots...)
	r.shares = append(r.shares[:0], other.shares...)
}

// Fit returns how many pieces of a need fit, up to `most`.
func (r *Room) Fit(need Need, most int64) int64 {
	at := 0
	for _, p := range need.parts {
		for at < len(r.slots) && r.slots[at].id < p.id {
			at++
		}
		if at == len(r.slots) || r.slots[at].id != p.id {
			if p.kind != implicit || p.amount > Unit {
				return 0
			}
			most = min(most, int64(Unit/p.amount))
			continue
		}
		s := &r.slots[at]
		switch {
		case s.free < p.amount:
			return 0
		case p.kind >= fraction:
			if most = fitOnDevices(r.sharesOf(s), p, most); most == 0 {
				return 0
			}
		case most > 1:
			most = min(most, int64(s.free/p.amount))
		}
	}
	return most
}

func fitOnDevices(shares []int16, p part, most int64) int64 {
	var count int64
	if p.kind == whole {
		for _, free := range shares {
			if free == untouched {
				count++
			}
		}
		if p.amount > Unit {
			count /= int64(p.amount / Unit)
		}
		return min(most, count)
	}
	share := int16(p.amount)
	for _, free := range shares {
		if free >= share {
			if count += int64(free / share); count >= most {
				return most
			}
		}
	}
	return count
}

// Take takes room for as many pieces as fit, up to `most`, and returns how many that was.
// A fraction goes to the fullest device that holds it.
func (r *Room) Take(need Need, most int64) int64 { return r.TakeOn(need, most, nil) }

// TakeOn is Take, and tells `on` how many pieces went to each device, if the need is for a fraction of one.
// Of several fractions in one need, it tells of the first.
func (r *Room) TakeOn(need Need, most int64, on func(device int, count int64)) int64 {
	count := r.Fit(need, most)
	if count <= 0 {
		return 0
	}
	at := 0
	for _, p := range need.parts {
		for at < len(r.slots) && r.slots[at].id < p.id {
			at++
		}
		if at == len(r.slots) || r.slots[at].id != p.id {
			r.slots = slices.Insert(r.slots, at, slot{id: p.id, free: Unit})
		}
		s := &r.slots[at]
		s.free -= p.amount * Amount(count)
		switch p.kind {
		case whole:
			takeWhole(r.sharesOf(s), int64(p.amount/Unit)*count)
		case fraction:
			takeFractions(r.sharesOf(s), int16(p.amount), count, on)
			on = nil
		}
	}
	return count
}

func takeWhole(shares []int16, count int64) {
	for i := 0; count > 0; i++ {
		if shares[i] == untouched {
			shares[i] = 0
			count--
		}
	}
}

func takeFractions(shares []int16, share int16, count int64, on func(device int, count int64)) {
	for count > 0 {
		fullest, least := 0, int16(math.MaxInt16)
		for i, free := range shares {
			if free >= share && free < least {
				fullest, least = i, free
			}
		}
		here := min(count, int64(least/share))
		shares[fullest] -= int16(here) * share
		count -= here
		if on != nil {
			on(fullest, here)
		}
	}
}

// Len returns how many resources the room lists. An implicit resource is listed only once it is used.
func (r *Room) Len() int { return len(r.slots) }

// At returns the i-th of them: its number in the Space, and the free amount, summed over devices.
func (r *Room) At(i int) (resource int, free Amount) { return int(r.slots[i].id), r.slots[i].free }

// AppendKey appends bytes that are the same for equal rooms of one Space, and differ otherwise.
func (r *Room) AppendKey(key []byte) []byte {
	key = binary.AppendUvarint(key, uint64(len(r.slots)))
	for _, s := range r.slots {
		key = binary.AppendUvarint(key, uint64(s.id))
		key = binary.AppendUvarint(key, uint64(s.devices))
		key = binary.BigEndian.AppendUint64(key, uint64(s.free))
	}
	for _, free := range r.shares {
		key = binary.BigEndian.AppendUint16(key, uint16(free))
	}
	return key
}
