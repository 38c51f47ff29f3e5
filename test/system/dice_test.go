package system

import (
	"hash/fnv"
	"io"
	"math/rand/v2"
	"sync"
	"time"
)

// dice is one stream of chance. Each purpose has its own, so that a change in one leaves the others as they were.
type dice struct {
	mu  sync.Mutex
	rng *rand.Rand
}

func newDice(seed uint64, purpose string) *dice {
	h := fnv.New64a()
	_, _ = h.Write([]byte(purpose))
	return &dice{rng: rand.New(rand.NewPCG(seed, h.Sum64()))}
}

// number is from least to most, both included.
func (d *dice) number(least, most int) int {
	d.mu.Lock()
	defer d.mu.Unlock()
	return least + d.rng.IntN(most-least+1)
}

func (d *dice) chance(p float64) bool { return p > 0 && float64(d.number(0, 999_999)) < p*1e6 }

func (d *dice) span(least, most time.Duration) time.Duration {
	return time.Duration(d.number(int(least), int(most)))
}

// stream returns random bytes for ids, other ones with each call.
func (d *dice) stream() io.Reader {
	var seed [32]byte
	for i := range seed {
		seed[i] = byte(d.number(0, 255))
	}
	return rand.NewChaCha8(seed)
}

func pick[T any](d *dice, from ...T) T { return from[d.number(0, len(from)-1)] }
