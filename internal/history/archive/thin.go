package archive

import (
	"iter"
	"time"

	"github.com/tickscale/tickscale/internal/history/period"
)

// shares divide the room among the kinds of detail, once there is too little for all.
var shares = map[kind]float64{minuteBills: 1, fineBills: 1, eventLog: 6, runLog: 6, goneLog: 2, allSnapshots: 4, hourSnapshots: 2}

// thin returns the records to remove, and takes them off sizes. First go those that are too old at now. Then, while
// there is too much, goes the oldest of the kind that is furthest over its share. No record that is being written goes.
func (a *Archive) thin(sizes map[kind]int64, now time.Time, writing map[key][]byte) (removals [][]byte, err error) {
	// A few hours at a time, so that a clock which is wrong for a moment does not empty the history.
	const mostHoursAtOnce = 3
	oldest := map[kind]func() (entry, error, bool){}
	heads := map[kind]entry{}
	advance := func(k kind) {
		e, failure, ok := oldest[k]()
		if heads[k] = e; !ok || failure != nil || writing[keyOf(e.key)] != nil {
			delete(heads, k)
		}
		if failure != nil {
			err = failure
		}
	}
	remove := func(k kind) {
		removals, sizes[k] = append(removals, heads[k].key), sizes[k]-footprint(len(heads[k].value))
		advance(k)
	}
	for _, k := range timedKinds {
		next, stop := iter.Pull2(a.entries(k, period.All, forward))
		defer stop()
		oldest[k] = next
		advance(k)
	}
	if first, ok := heads[hourBills]; ok {
		cutoff := min(now.Add(-a.limits.Age-time.Hour).Unix(), keyOf(first.key).time().Add(mostHoursAtOnce*time.Hour).Unix())
		for _, k := range timedKinds {
			for heads[k].key != nil && keyOf(heads[k].key).time().Unix() < cutoff {
				remove(k)
			}
		}
	}
	for heads[fineBills].key != nil && keyOf(heads[fineBills].key).time().Before(now.Add(-fineAge)) {
		remove(fineBills)
	}
	for float64(total(sizes)) > a.filled*float64(a.limits.Size) {
		var worst kind
		for _, k := range timedKinds {
			if shares[k] > 0 && heads[k].key != nil && (worst == 0 || float64(sizes[k])/shares[k] > float64(sizes[worst])/shares[worst]) {
				worst = k
			}
		}
		if worst == 0 {
			break
		}
		remove(worst)
	}
	return removals, err
}

func total(sizes map[kind]int64) (sum int64) {
	for _, size := range sizes {
		sum += size
	}
	return sum
}

// footprint is about what a value takes in the file, where a large one begins a page of its own.
func footprint(length int) int64 {
	const perRecord, page = 40, 4096
	switch {
	case length == 0:
		return 0
	case length < page/4:
		return int64(length + perRecord)
	default:
		return int64(length + page/4)
	}
}
