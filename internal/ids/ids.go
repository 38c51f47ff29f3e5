// Package ids draws short random names.
package ids

import (
	"crypto/rand"
	"io"
	"sync"
)

// Source returns a function that draws names of so many lower-case letters and digits from random, or from
// crypto/rand if that is nil. The function is safe for concurrent use.
func Source(random io.Reader, length int) func() string {
	const alphabet = "abcdefghijklmnopqrstuvwxyz234567"
	if random == nil {
		random = rand.Reader
	}
	var mu sync.Mutex
	return func() string {
		mu.Lock()
		defer mu.Unlock()
		name := make([]byte, length)
		if _, err := io.ReadFull(random, name); err != nil {
			_, _ = rand.Read(name) // it never fails, and a repeated name would be worse than an unseeded one
		}
		for i, b := range name {
			name[i] = alphabet[int(b)%len(alphabet)]
		}
		return string(name)
	}
}
