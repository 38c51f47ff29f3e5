package archive

import (
	"bytes"
	"compress/flate"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"iter"
	"math"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	internalv1 "github.com/tickscale/tickscale/internal/api/v1"
	"github.com/tickscale/tickscale/internal/history/period"
	"github.com/tickscale/tickscale/internal/history/record"
)

// kind is the first byte of a key. The values are stored.
type kind byte

const (
	hourBills     kind = 'H'
	minuteBills   kind = 'M'
	fineBills     kind = 'F'
	eventLog      kind = 'E'
	runLog        kind = 'R'
	goneLog       kind = 'G'
	allSnapshots  kind = 'S'
	hourSnapshots kind = 'T'
	bookmark      kind = 'B'
	// workThinned is an empty record, which is there once runs have been removed.
	workThinned kind = 'W'
)

var timedKinds = []kind{hourBills, minuteBills, fineBills, eventLog, runLog, goneLog, allSnapshots, hourSnapshots}

// tier is one of the ways in which the same cost is stored.
type tier struct {
	kind kind
	step time.Duration
}

// tiers has the coarsest first.
var tiers = []tier{{hourBills, time.Hour}, {minuteBills, time.Minute}, {fineBills, record.FinestStep}}

// key sorts by kind and then by time. The number is a snapshot's tick, or tells the records of one instant apart.
type key struct {
	kind   kind
	nanos  int64
	number uint64
}

const keySize = 17

func keyAt(k kind, t time.Time) key { return key{kind: k, nanos: period.Clamp(t).UnixNano()} }

func (k key) bytes() []byte {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64([]byte{byte(k.kind)}, uint64(k.nanos)), k.number)
}

func keyOf(data []byte) key {
	if len(data) != keySize {
		return key{}
	}
	return key{kind(data[0]), int64(binary.BigEndian.Uint64(data[1:])), binary.BigEndian.Uint64(data[9:])}
}

func (k key) time() time.Time { return time.Unix(0, k.nanos).UTC() }

var errChecksum = errors.New("a record does not match its checksum")

var compressors = sync.Pool{New: func() any {
	w, _ := flate.NewWriter(nil, 3) // fails only for a level that does not exist
	return w
}}

// encode returns a value: the deflated record, and then a CRC-32 of the key and of that.
func encode(k key, r *internalv1.HistoryRecord) ([]byte, error) {
	data, err := proto.MarshalOptions{Deterministic: true}.Marshal(r)
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	w := compressors.Get().(*flate.Writer) //nolint:forcetypeassert // the pool holds nothing else
	defer compressors.Put(w)
	w.Reset(&out)
	_, err = w.Write(data)
	err = errors.Join(err, w.Close())
	return binary.BigEndian.AppendUint32(out.Bytes(), checksum(k.bytes(), out.Bytes())), err
}

func checksum(key, body []byte) uint32 {
	return crc32.Update(crc32.ChecksumIEEE(key), crc32.IEEETable, body)
}

func (e entry) intact() bool {
	end := len(e.value) - crc32.Size
	return len(e.key) == keySize && end >= 0 && checksum(e.key, e.value[:end]) == binary.BigEndian.Uint32(e.value[end:])
}

func (e entry) decode() (*internalv1.HistoryRecord, error) {
	if !e.intact() {
		return nil, damaged{errChecksum}
	}
	data, err := io.ReadAll(flate.NewReader(bytes.NewReader(e.value)))
	if err != nil {
		return nil, err
	}
	r := &internalv1.HistoryRecord{}
	return r, proto.Unmarshal(data, r)
}

// get returns nil for a record that is not there.
func (a *Archive) get(k key) (*internalv1.HistoryRecord, error) {
	value, err := a.table.get(k.bytes())
	if value == nil || err != nil {
		return nil, err
	}
	return entry{k.bytes(), value}.decode()
}

// entries yields the records of a kind whose keys lie in a period. An error is the last thing that it yields.
func (a *Archive) entries(k kind, window period.Period, way direction) iter.Seq2[entry, error] {
	return a.between(keyAt(k, window.Since).bytes(), keyAt(k, window.Until).bytes(), way)
}

// between reads a few records at a time, so that a slow reader holds up no write.
func (a *Archive) between(from, until []byte, way direction) iter.Seq2[entry, error] {
	return func(yield func(entry, error) bool) {
		for most := 1; ; most = min(2*most, 64) {
			found, err := a.table.scan(from, until, way, most)
			for _, e := range found {
				if !yield(e, nil) {
					return
				}
			}
			if err != nil {
				yield(entry{}, err)
			}
			if err != nil || len(found) < most {
				return
			}
			if last := found[most-1].key; way == forward {
				from = after(last)
			} else {
				until = last
			}
		}
	}
}

// after returns the least key that is greater than one.
func after(key []byte) []byte { return append(bytes.Clone(key), 0) }

// records is entries, decoded.
func (a *Archive) records(k kind, window period.Period, way direction) iter.Seq2[*internalv1.HistoryRecord, error] {
	return func(yield func(*internalv1.HistoryRecord, error) bool) {
		for e, err := range a.entries(k, window, way) {
			var r *internalv1.HistoryRecord
			if err == nil {
				r, err = e.decode()
			}
			if !yield(r, err) || err != nil {
				return
			}
		}
	}
}

// first returns the time of the first record of a kind in a period.
func (a *Archive) first(k kind, window period.Period) (time.Time, bool) {
	for e, err := range a.entries(k, window, forward) {
		return keyOf(e.key).time(), err == nil
	}
	return time.Time{}, false
}

// lastKey is greater than every key of a kind.
func lastKey(k kind) []byte { return key{k, math.MaxInt64, 0}.bytes() }
