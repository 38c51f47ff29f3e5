package pack

import (
	"encoding/binary"
	"slices"
)

// Labels is what matters of a node's labels: the conditions, by number, that list one of its values. A node that only
// a few conditions list takes little memory, however many there are. The zero value is listed by none.
type Labels struct {
	first uint64  // a bit for each of the first conditions
	rest  []int32 // the others, sorted
}

// FirstConditions is how many conditions are checked at once. Give the commonest those numbers.
const FirstConditions = 64

// NewLabels returns the labels that some conditions list.
func NewLabels(listedBy []int32) (l Labels) {
	for _, condition := range listedBy {
		if condition < FirstConditions {
			l.first |= 1 << condition
		} else {
			l.rest = append(l.rest, condition)
		}
	}
	slices.Sort(l.rest)
	return l
}

// Split returns the first conditions as bits, and the others.
func (l *Labels) Split() (first uint64, rest []int32) { return l.first, l.rest }

func (l *Labels) has(condition int32) bool {
	_, found := slices.BinarySearch(l.rest, condition)
	return found
}

func (l *Labels) appendKey(key []byte) []byte {
	key = binary.AppendUvarint(binary.AppendUvarint(key, l.first), uint64(len(l.rest)))
	for _, condition := range l.rest {
		key = binary.AppendUvarint(key, uint64(condition))
	}
	return key
}

// Filter is the conditions that must list a node, and those that must not. The zero value passes every node.
type Filter struct{ In, NotIn Labels }

// Passes says whether a node's labels meet the conditions.
func (f *Filter) Passes(l *Labels) bool {
	return f.In.first&^l.first|f.NotIn.first&l.first == 0 && (len(f.In.rest)+len(f.NotIn.rest) == 0 || f.passesRest(l))
}

func (f *Filter) passesRest(l *Labels) bool {
	for _, condition := range f.In.rest {
		if !l.has(condition) {
			return false
		}
	}
	return !slices.ContainsFunc(f.NotIn.rest, l.has)
}

// AppendKey appends bytes that are the same for equal filters.
func (f *Filter) AppendKey(key []byte) []byte { return f.NotIn.appendKey(f.In.appendKey(key)) }
