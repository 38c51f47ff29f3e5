// Package intern has pieces of work share their equal parts. Thousands of pieces have a few owners and sizes between
// them, and a map for each piece would be most of a large cluster's memory.
package intern

import (
	"hash/maphash"
	"maps"
	"math"
	"sync"

	"google.golang.org/protobuf/proto"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// mostKept bounds each table. A full one starts again, which costs only some sharing.
const mostKept = 4096

// Table holds the parts that have been seen. The zero value is ready, and safe for concurrent use.
type Table struct {
	mu      sync.Mutex
	owners  map[ownerKey]*apiv1.Owner
	amounts map[uint64]map[string]float64
}

type ownerKey struct{ job, name, namespace string }

var seed = maphash.MakeSeed()

// Share replaces parts of the pieces with equal ones. Nobody else may hold the pieces yet, or modify them afterwards.
func (t *Table) Share(pieces ...*apiv1.Work) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, piece := range pieces {
		if owner := piece.GetOwner(); owner != nil {
			key := ownerKey{owner.GetJob(), owner.GetJobName(), owner.GetNamespace()}
			piece.Owner = shared(&t.owners, key, owner, func(a, b *apiv1.Owner) bool { return proto.Equal(a, b) })
		}
		if amounts := piece.GetResources(); len(amounts) > 0 {
			var key uint64
			for name, amount := range amounts {
				key += maphash.String(seed, name) ^ math.Float64bits(amount)
			}
			piece.Resources = shared(&t.amounts, key, amounts, maps.Equal)
		}
	}
}

func shared[K comparable, V any](table *map[K]V, key K, value V, equal func(a, b V) bool) V {
	if kept, has := (*table)[key]; has && equal(kept, value) {
		return kept
	}
	if *table == nil || len(*table) >= mostKept {
		*table = map[K]V{}
	}
	(*table)[key] = value
	return value
}
