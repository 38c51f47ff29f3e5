// Package ids draws short random names.
package ids

import (
	"crypto/rand"
	"io"
	"sync"
)

const alphabet = "abcdefghijklmnopqrstuvwxyz234567"

// Source draws names of lower-case letters and digits. It is safe for concurrent use.
type Source struct {
	mu     sync.Mutex
	random io.Reader
	length int
}

// NewSource returns a source of names of the given length, drawn from random, or from crypto/rand if that is nil.
func NewSource(random io.Reader, length int) *Source {
	if random == nil {
		random = rand.Reader
	}
	return &Source{random: random, length: length}
}

// Next draws a name.
func (s *Source) Next() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	name := make([]byte, s.length)
	if _, err := io.ReadFull(s.random, name); err != nil {
		_, _ = rand.Read(name) // it never fails, and a repeated name would be worse than an unseeded one
	}
	for i, b := range name {
		name[i] = alphabet[int(b)%len(alphabet)]
	}
	return string(name)
}
