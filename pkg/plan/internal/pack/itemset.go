package pack

import "math/bits"

// itemSet is a set of the items of one problem.
type itemSet [MaxItems / 64]uint64

func (s *itemSet) add(item int)      { s[item/64] |= 1 << (item % 64) }
func (s *itemSet) remove(item int)   { s[item/64] &^= 1 << (item % 64) }
func (s *itemSet) has(item int) bool { return s[item/64]&(1<<(item%64)) != 0 }

func (s itemSet) and(other itemSet) itemSet {
	for i := range s {
		s[i] &= other[i]
	}
	return s
}

func (s itemSet) without(other itemSet) itemSet {
	for i := range s {
		s[i] &^= other[i]
	}
	return s
}

func (s itemSet) or(other itemSet) itemSet {
	for i := range s {
		s[i] |= other[i]
	}
	return s
}

func (s itemSet) len() (count int) {
	for _, word := range s {
		count += bits.OnesCount64(word)
	}
	return count
}

func (s itemSet) all(yield func(item int) bool) {
	for i, word := range s {
		for ; word != 0; word &= word - 1 {
			if !yield(64*i + bits.TrailingZeros64(word)) {
				return
			}
		}
	}
}
