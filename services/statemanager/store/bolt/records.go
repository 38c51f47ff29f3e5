package bolt

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc64"
	"slices"
	"strconv"
	"strings"

	"go.etcd.io/bbolt"
	"google.golang.org/protobuf/proto"

	internalv1 "github.com/tickscale/tickscale/internal/api/v1"
	"github.com/tickscale/tickscale/internal/boltfile"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/services/statemanager/store"
)

// Format 1 is one bucket with the keys below. Every later format keeps the bucket and formatKey.
const (
	format = 1

	formatKey      = "format"    // in decimal
	digestKey      = "digest"    // the sum of the checksums of the records that follow, which bbolt does not protect
	metaKey        = "meta"      // a Meta
	configKey      = "config"    // a Config
	instancePrefix = "instance/" // and an id: a Node
)

var (
	bucketName = []byte("tickscale")
	crcTable   = crc64.MakeTable(crc64.ECMA)
)

func checksum(key, value []byte) uint64 {
	return crc64.Update(crc64.Checksum(key, crcTable), crcTable, value)
}

func create(tx *bbolt.Tx, ledger *internalv1.Ledger) error {
	bucket, err := tx.CreateBucket(bucketName)
	if err != nil {
		return err
	}
	return errors.Join(
		bucket.Put([]byte(formatKey), []byte(strconv.Itoa(format))),
		bucket.Put([]byte(digestKey), binary.BigEndian.AppendUint64(nil, 0)),
		write(bucket, &internalv1.Change{Meta: ledger.GetMeta(), Config: ledger.GetConfig(), Put: ledger.GetInstances()}),
	)
}

// record is a key's new value. A nil message removes the key.
type record struct {
	key     string
	message proto.Message
}

func records(change *internalv1.Change) []record {
	var all []record
	if change.GetMeta() != nil {
		all = append(all, record{metaKey, change.GetMeta()})
	}
	if change.GetConfig() != nil {
		all = append(all, record{configKey, change.GetConfig()})
	}
	for _, id := range change.GetDelete() {
		all = append(all, record{instancePrefix + id, nil})
	}
	for _, node := range change.GetPut() {
		all = append(all, record{instancePrefix + node.GetId(), node})
	}
	// bbolt splits pages only at commit, so a large change in any other order takes quadratic time.
	slices.SortStableFunc(all, func(a, b record) int { return strings.Compare(a.key, b.key) })
	return all
}

func write(bucket *bbolt.Bucket, change *internalv1.Change) error {
	digest := binary.BigEndian.Uint64(bucket.Get([]byte(digestKey)))
	for _, r := range records(change) {
		key := []byte(r.key)
		if old := bucket.Get(key); old != nil {
			digest -= checksum(key, old)
		}
		if r.message == nil {
			if err := bucket.Delete(key); err != nil {
				return err
			}
			continue
		}
		value, err := proto.MarshalOptions{}.MarshalAppend([]byte{}, r.message)
		if err != nil {
			return fmt.Errorf("%s: %w", r.key, err)
		}
		if err := bucket.Put(key, value); err != nil {
			return err
		}
		digest += checksum(key, value)
	}
	return bucket.Put([]byte(digestKey), binary.BigEndian.AppendUint64(nil, digest))
}

// read checks the whole file and returns its ledger.
func read(db *bbolt.DB) (*internalv1.Ledger, error) {
	ledger, path := &internalv1.Ledger{}, db.Path()
	err := guard(path, func() error {
		return db.View(func(tx *bbolt.Tx) error {
			bucket, err := boltfile.Bucket(tx, bucketName)
			if err == nil && bucket == nil {
				err = errors.New("it holds no ledger")
			}
			if err != nil {
				return store.Corrupt(path, err)
			}
			if err := store.CheckFormat(path, bucket.Get([]byte(formatKey)), format); err != nil {
				return err
			}
			if err := decode(bucket, ledger); err != nil {
				return store.Corrupt(path, err)
			}
			return nil
		})
	})
	if err != nil {
		return nil, err
	}
	return ledger, nil
}

func decode(bucket *bbolt.Bucket, ledger *internalv1.Ledger) error {
	var digest uint64
	err := bucket.ForEach(func(key, value []byte) error {
		var message proto.Message
		switch {
		case string(key) == formatKey, string(key) == digestKey:
			return nil
		case string(key) == metaKey:
			ledger.Meta = &internalv1.Meta{}
			message = ledger.Meta
		case string(key) == configKey:
			ledger.Config = &apiv1.Config{}
			message = ledger.Config
		case bytes.HasPrefix(key, []byte(instancePrefix)):
			node := &apiv1.Node{}
			ledger.Instances, message = append(ledger.Instances, node), node
		default:
			return fmt.Errorf("unknown record %q", key[:min(len(key), 40)])
		}
		digest += checksum(key, value)
		return proto.Unmarshal(value, message)
	})
	if err == nil && !bytes.Equal(bucket.Get([]byte(digestKey)), binary.BigEndian.AppendUint64(nil, digest)) {
		return errors.New("its records do not match their checksum")
	}
	return err
}
