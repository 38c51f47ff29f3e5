// Package archive stores the history, within an age and a size, and answers questions about it.
//
// A batch is stored whole or not at all. When room runs out, the oldest detail goes. The hourly bills go only with age.
package archive

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	internalv1 "github.com/tickscale/tickscale/internal/api/v1"
	"github.com/tickscale/tickscale/internal/history/bill"
	"github.com/tickscale/tickscale/internal/history/period"
	"github.com/tickscale/tickscale/internal/history/record"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// Defaults and bounds of Limits.
const (
	DefaultAge  = 90 * 24 * time.Hour
	DefaultSize = 512 << 20
	LeastSize   = 4 << 20
	// mostInMemory bounds a history that has no file.
	mostInMemory = 32 << 20
)

const (
	// payersPerBill is how many payers a bill names in full.
	payersPerBill = 2000
	// fineAge is how long the finest bills are kept.
	fineAge = 2 * time.Hour
	// itemsPerRecord bounds the events, runs or nodes of one record, which is read whole.
	itemsPerRecord = 2000
	// The snapshots of one write may take this part of the size, so that they never crowd out the rest.
	snapshotsAtOnce = 32
	// mostFilled is the share of the size that records may take. The rest is for the file's own pages.
	mostFilled = 0.7
)

// Limits say how much is kept. A zero means the default.
type Limits struct {
	Age  time.Duration
	Size int64
}

func (l Limits) orDefault() Limits {
	return Limits{cmp.Or(l.Age, DefaultAge), cmp.Or(l.Size, DefaultSize)}
}

// Archive may be used by several goroutines.
type Archive struct {
	limits Limits
	table  table

	mu     sync.Mutex // held through a write
	sizes  map[kind]int64
	serial uint64
	// filled falls below mostFilled when a write finds no room, and creeps back.
	filled float64
}

// InMemory returns an archive that ends with the process.
func InMemory(limits Limits) *Archive {
	limits = limits.orDefault()
	limits.Size = min(limits.Size, mostInMemory)
	return newArchive(limits, &memoryTable{}, map[kind]int64{})
}

func newArchive(limits Limits, t table, sizes map[kind]int64) *Archive {
	return &Archive{limits: limits, table: t, sizes: sizes, filled: mostFilled}
}

// Close waits for reads and writes, and releases the file.
func (a *Archive) Close() error { return a.table.close() }

// Bookmark returns where the last recorder stopped, or nil.
func (a *Archive) Bookmark() (*internalv1.Bookmark, error) {
	stored, err := a.get(key{kind: bookmark})
	if err != nil || stored.GetBookmark() == nil {
		return nil, err
	}
	recorded, err := a.Recorded()
	stored.Bookmark.RecordedUntil = timestamppb.New(recorded.Until)
	return stored.GetBookmark(), err
}

// Append stores a batch, and thins what is too old or too much. It does not change the batch.
func (a *Archive) Append(batch *record.Batch) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	c := &change{archive: a, puts: map[key][]byte{}}
	if err := c.add(batch); err != nil || len(c.puts) == 0 {
		return err
	}
	err := c.commit()
	for errors.Is(err, errNoRoom) && a.filled > 0.3 {
		// The file's free pages are too few or too scattered. Those of a removal are free only after its commit.
		a.filled -= 0.05
		if err = (&change{archive: a}).commit(); err == nil {
			err = c.commit()
		}
	}
	a.filled = min(mostFilled, a.filled+1e-5)
	return err
}

// change is one write.
type change struct {
	archive *Archive
	puts    map[key][]byte
	newest  time.Time
	err     error
}

func (c *change) put(k key, r *internalv1.HistoryRecord) {
	value, err := encode(k, r)
	c.puts[k], c.err = value, cmp.Or(c.err, err)
}

// putNew gives a record a key that no other has.
func (c *change) putNew(k kind, at time.Time, r *internalv1.HistoryRecord) {
	for {
		c.archive.serial++
		at := key{k, at.UnixNano(), c.archive.serial}
		// Serial numbers begin again with each start, and a time may then repeat.
		if old, err := c.archive.table.get(at.bytes()); old == nil || err != nil {
			c.put(at, r)
			return
		}
	}
}

func (c *change) add(batch *record.Batch) error {
	c.addBills(batch.Bills)
	// A record of several items has the time of the latest, so a scan from a time misses none.
	for events := range slices.Chunk(batch.Events, itemsPerRecord) {
		c.putNew(eventLog, latest(events, (*apiv1.Event).GetTime), &internalv1.HistoryRecord{Events: events})
	}
	for runs := range slices.Chunk(batch.Runs, itemsPerRecord) {
		c.putNew(runLog, latest(runs, (*apiv1.Run).GetEndedAt), &internalv1.HistoryRecord{Runs: runs})
	}
	for gone := range slices.Chunk(batch.Gone, itemsPerRecord) {
		c.putNew(goneLog, latest(gone, endOf), &internalv1.HistoryRecord{Gone: gone})
	}
	c.addSnapshots(batch.Snapshots)
	if batch.Bookmark != nil {
		c.put(key{kind: bookmark}, &internalv1.HistoryRecord{Bookmark: batch.Bookmark})
	}
	return c.err
}

func endOf(node *apiv1.Node) *timestamppb.Timestamp { return node.GetInstance().GetStateSince() }

func latest[T any](items []T, timeOf func(T) *timestamppb.Timestamp) time.Time {
	last := slices.MaxFunc(items, func(a, b T) int { return timeOf(a).AsTime().Compare(timeOf(b).AsTime()) })
	return period.Clamp(timeOf(last).AsTime())
}

// addBills adds each bill to what is stored for its time, in each tier.
func (c *change) addBills(bills map[int64]*bill.Bill) {
	sums := map[key]*bill.Bill{}
	for _, unix := range slices.Sorted(maps.Keys(bills)) {
		c.newest = time.Unix(unix, 0)
		for _, t := range tiers {
			k := keyAt(t.kind, c.newest.Truncate(t.step))
			if sums[k] == nil {
				stored, err := c.archive.get(k)
				sums[k], c.err = bill.Of(stored.GetBill()), cmp.Or(c.err, err)
			}
			sums[k].Add(bills[unix])
		}
	}
	for k, sum := range sums {
		if k.kind == fineBills && c.newest.Sub(k.time()) > fineAge {
			continue
		}
		sum.Fold(payersPerBill)
		c.put(k, &internalv1.HistoryRecord{Bill: sum.Proto()})
	}
}

// addSnapshots keeps one of each hour apart, where it outlasts the others. The oldest of too many are left out.
func (c *change) addSnapshots(snapshots []*apiv1.Snapshot) {
	hours, room := map[time.Time]bool{}, c.archive.limits.Size/snapshotsAtOnce
	for _, snapshot := range slices.Backward(snapshots) {
		at := period.Clamp(snapshot.GetTime().AsTime())
		k, hour := key{allSnapshots, at.UnixNano(), snapshot.GetTick()}, at.Truncate(time.Hour)
		stored := &internalv1.HistoryRecord{Snapshot: snapshot}
		c.put(k, stored)
		if room -= int64(len(c.puts[k])); room < 0 {
			delete(c.puts, k)
			return
		}
		if hours[hour] {
			continue
		}
		hours[hour] = true
		if _, found := c.archive.first(hourSnapshots, period.Period{Since: hour, Until: hour.Add(time.Hour)}); !found {
			k.kind = hourSnapshots
			c.put(k, stored)
		}
	}
}

func (c *change) commit() error {
	a := c.archive
	sizes := maps.Clone(a.sizes)
	var writes []entry
	for k, value := range c.puts {
		old, err := a.table.get(k.bytes())
		if err != nil {
			return err
		}
		sizes[k.kind] += footprint(len(value)) - footprint(len(old))
		writes = append(writes, entry{k.bytes(), value})
	}
	removals, err := a.thin(sizes, c.newest, c.puts)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(removals, func(removed []byte) bool { return kind(removed[0]) == runLog }) {
		mark := key{kind: workThinned}
		value, err := encode(mark, &internalv1.HistoryRecord{})
		if err != nil {
			return err
		}
		writes = append(writes, entry{mark.bytes(), value})
	}
	if err := a.table.write(removals, writes); err != nil {
		return err
	}
	a.sizes = sizes
	return nil
}
