package resources

import "encoding/binary"

// Need is what one piece of work takes from a node. The zero value takes nothing. It never changes.
type Need struct{ parts []part }

// part is a need's amount of one resource. Parts are sorted by id.
type part struct {
	id     int32
	kind   kind
	amount Amount
}

type kind uint8

const (
	plain    kind = iota
	implicit      // a node that does not list it has 1
	fraction      // of one device
	whole         // untouched devices
)

func newPart(id int32, name string, amount Amount) part {
	switch {
	case IsImplicit(name):
		return part{id, implicit, amount}
	case !IsDevice(name):
		return part{id, plain, amount}
	case amount < Unit:
		return part{id, fraction, amount}
	}
	return part{id, whole, (amount + Unit - 1) / Unit * Unit}
}

// Len returns how many resources the need names.
func (n Need) Len() int { return len(n.parts) }

// At returns the i-th of them: its number in the Space, and the amount.
func (n Need) At(i int) (resource int, amount Amount) { return int(n.parts[i].id), n.parts[i].amount }

// AppendKey appends bytes that are the same for equal needs of one Space, and differ otherwise.
func (n Need) AppendKey(key []byte) []byte {
	key = binary.AppendUvarint(key, uint64(len(n.parts)))
	for _, p := range n.parts {
		key = binary.AppendUvarint(key, uint64(p.id))
		key = binary.BigEndian.AppendUint64(key, uint64(p.amount))
		key = append(key, byte(p.kind))
	}
	return key
}
