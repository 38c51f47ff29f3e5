package etcd

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/protobuf/proto"

	internalv1 "github.com/tickscale/tickscale/internal/api/v1"
	"github.com/tickscale/tickscale/services/statemanager/store"
)

const (
	format = 1

	partSize = 512 << 10 // etcd takes 1.5 MiB in a request

	// A checkpoint replaces the log once that is larger than the last checkpoint, within these bounds.
	minLogBytes   = 1 << 20
	maxLogEntries = 1000
)

// keys is the layout of format 1. Every later format keeps the leader and format keys.
type keys struct {
	leader string // the leader's name, on its lease
	ledger string // the prefix of the keys below
	format string // in decimal
	head   string // "FIRST LAST": the entries that make up the ledger, of which the first is a checkpoint
}

// newKeys marks our keys with a colon, so that one cluster's prefix may lie within another's.
func newKeys(prefix string) keys {
	root := strings.TrimRight(prefix, "/") + "/:"
	return keys{leader: root + "leader", ledger: root + "ledger/", format: root + "ledger/format", head: root + "ledger/head"}
}

// part names a piece of an entry, which is a Change under gzip. The gzip stream's own trailer
// shows whether the pieces are whole.
func (k keys) part(entry uint64, index int) string {
	return fmt.Sprintf("%slog/%020d/%06d", k.ledger, entry, index)
}

// ledgerLog turns changes into transactions, and stored keys back into a ledger. It does no I/O.
type ledgerLog struct {
	keys     keys
	contents store.Contents

	first, last     uint64 // 0 in a new store
	checkpointBytes int    // before compression
	logBytes        int
	zip             *gzip.Writer
}

// append takes in a change, and returns the transactions that store it and their size. Only the
// last makes it visible. If one fails, the log no longer matches the store.
func (l *ledgerLog) append(change *internalv1.Change) (transactions [][]clientv3.Op, size int, err error) {
	l.contents.Apply(change)
	l.last++
	l.logBytes += proto.Size(change)
	checkpoint := l.first == 0 || l.logBytes > max(l.checkpointBytes, minLogBytes) || l.last-l.first >= maxLogEntries
	if checkpoint {
		change = l.contents.AsChange()
		l.first, l.checkpointBytes, l.logBytes = l.last, proto.Size(change), 0
	}
	entry, err := l.encode(change)
	if err != nil {
		return nil, 0, err
	}
	for part := range slices.Chunk(entry, partSize) {
		transactions = append(transactions, []clientv3.Op{clientv3.OpPut(l.keys.part(l.last, len(transactions)), string(part))})
	}
	if l.last == 1 {
		// Parts never stand in a store without a format and a head, so a store that lacks either is damaged.
		transactions = slices.Insert(transactions, 0, []clientv3.Op{
			clientv3.OpPut(l.keys.format, strconv.Itoa(format)), clientv3.OpPut(l.keys.head, "0 0"),
		})
	}
	commit := &transactions[len(transactions)-1]
	*commit = append(*commit, clientv3.OpPut(l.keys.head, fmt.Sprintf("%d %d", l.first, l.last)))
	if checkpoint {
		*commit = append(*commit, clientv3.OpDelete(l.keys.part(0, 0), clientv3.WithRange(l.keys.part(l.first, 0))))
	}
	return transactions, len(entry), nil
}

func (l *ledgerLog) encode(change *internalv1.Change) ([]byte, error) {
	plain, err := proto.Marshal(change)
	if err != nil {
		return nil, err
	}
	if l.zip == nil {
		l.zip, _ = gzip.NewWriterLevel(nil, gzip.BestSpeed) // fails only for a bad level
	}
	var entry bytes.Buffer
	l.zip.Reset(&entry)
	_, err = l.zip.Write(plain)
	err = errors.Join(err, l.zip.Close())
	return entry.Bytes(), err
}

// replay rebuilds the log from all keys under the ledger's prefix.
func (l *ledgerLog) replay(stored map[string][]byte) error {
	head := stored[l.keys.head]
	if _, err := fmt.Sscanf(string(head), "%d %d", &l.first, &l.last); err != nil || l.first > l.last || l.first == 0 && l.last > 0 {
		return fmt.Errorf("its head is %.40q", head)
	}
	for entry := max(l.first, 1); entry <= l.last; entry++ {
		change, err := l.decode(stored, entry)
		if err != nil {
			return fmt.Errorf("entry %d: %w", entry, err)
		}
		l.contents.Apply(change)
		if entry == l.first {
			l.checkpointBytes = proto.Size(change)
		} else {
			l.logBytes += proto.Size(change)
		}
	}
	return nil
}

func (l *ledgerLog) decode(stored map[string][]byte, entry uint64) (*internalv1.Change, error) {
	var parts []io.Reader
	for stored[l.keys.part(entry, len(parts))] != nil {
		parts = append(parts, bytes.NewReader(stored[l.keys.part(entry, len(parts))]))
	}
	if len(parts) == 0 {
		return nil, errors.New("it is missing")
	}
	unzip, err := gzip.NewReader(io.MultiReader(parts...))
	if err != nil {
		return nil, err
	}
	unzip.Multistream(false) // further parts may be left from a longer entry that never became visible
	plain, err := io.ReadAll(unzip)
	if err != nil {
		return nil, err
	}
	change := &internalv1.Change{}
	return change, proto.Unmarshal(plain, change)
}
