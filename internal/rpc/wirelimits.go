package rpc

import (
	"errors"
	"fmt"
	"sync"

	"buf.build/go/protovalidate"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"
)

const (
	// maxEntries bounds the list items and map pairs of one request, taken together.
	maxEntries = 10_000_000
	maxDepth   = 32
)

var errMalformed = errors.New("the message is cut off or malformed")

// wireLimits refuses a request with too many entries while it is still bytes. Two bytes can
// stand for a node, so a message of allowed size could otherwise decode to tens of GiB.
type wireLimits struct {
	mu      sync.Mutex
	layouts map[protoreflect.FullName]layout
}

// layout holds a message's fields that are lists, maps or messages, by number.
type layout map[protowire.Number]*wireField

type wireField struct {
	name     protoreflect.Name
	repeated bool
	// limit is the field's max_items or max_pairs, or 0.
	limit uint64
	// slot is where the field is counted, among those of its message.
	slot int
	// inner is nil unless the field holds messages.
	inner layout
}

func (w *wireLimits) check(message protoreflect.MessageDescriptor, data []byte) error {
	w.mu.Lock()
	root := w.layoutOf(message)
	w.mu.Unlock()
	return (&wireCount{}).walk(root, data, 0)
}

func (w *wireLimits) layoutOf(message protoreflect.MessageDescriptor) layout {
	if known, ok := w.layouts[message.FullName()]; ok {
		return known
	}
	if w.layouts == nil {
		w.layouts = map[protoreflect.FullName]layout{}
	}
	fields := layout{}
	w.layouts[message.FullName()] = fields // before its fields, which may lead back to it
	for i := range message.Fields().Len() {
		desc := message.Fields().Get(i)
		field := &wireField{name: desc.Name(), repeated: desc.Cardinality() == protoreflect.Repeated, slot: len(fields)}
		if rules, err := protovalidate.ResolveFieldRules(desc); err == nil {
			field.limit = max(rules.GetRepeated().GetMaxItems(), rules.GetMap().GetMaxPairs())
		}
		if desc.Message() != nil {
			field.inner = w.layoutOf(desc.Message())
		}
		if field.repeated || field.inner != nil {
			fields[desc.Number()] = field
		}
	}
	return fields
}

type wireCount struct {
	entries int
	counts  [maxDepth][]uint64 // for the message that is open at each depth
}

func (c *wireCount) walk(fields layout, data []byte, depth int) error {
	if depth == maxDepth {
		return fmt.Errorf("messages are nested more than %d deep", maxDepth)
	}
	c.counts[depth] = append(c.counts[depth][:0], make([]uint64, len(fields))...)
	for len(data) > 0 {
		number, kind, length := protowire.ConsumeField(data)
		if length < 0 {
			return errMalformed
		}
		if field := fields[number]; field != nil && kind == protowire.BytesType {
			if err := c.visit(field, data[:length], depth); err != nil {
				return err
			}
		}
		data = data[length:]
	}
	return nil
}

func (c *wireCount) visit(field *wireField, encoded []byte, depth int) error {
	if field.repeated {
		if c.counts[depth][field.slot]++; field.limit > 0 && c.counts[depth][field.slot] > field.limit {
			return fmt.Errorf("%s: more than %d entries", field.name, field.limit)
		}
		if c.entries++; c.entries > maxEntries {
			return fmt.Errorf("more than %d entries in all lists and maps together", maxEntries)
		}
	}
	if len(field.inner) == 0 {
		return nil
	}
	_, _, tagLength := protowire.ConsumeTag(encoded)
	value, _ := protowire.ConsumeBytes(encoded[tagLength:])
	if err := c.walk(field.inner, value, depth+1); err != nil {
		return fmt.Errorf("%s: %w", field.name, err)
	}
	return nil
}
