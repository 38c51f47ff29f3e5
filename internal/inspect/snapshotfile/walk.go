package snapshotfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strconv"

	"google.golang.org/protobuf/reflect/protoreflect"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// entry is one value of a document, with what the schema says of it.
type entry struct {
	path   []string // field names as in the .proto file, list indexes and map keys
	offset int64
	token  json.Token                     // the value, or the bracket that opens it
	field  protoreflect.FieldDescriptor   // nil for the root, and for a name that `parent` lacks
	parent protoreflect.MessageDescriptor // nil unless the value is that of a message's field
}

// walker visits the values of a document, to learn what protojson does not tell: where they are, and what it skips.
type walker struct {
	*document
	decoder *json.Decoder
	visit   func(entry) error
}

func (d *document) walk(visit func(entry) error) error {
	w := walker{d, json.NewDecoder(bytes.NewReader(d.data)), visit}
	w.decoder.UseNumber()
	return w.value(entry{}, (*apiv1.Snapshot)(nil).ProtoReflect().Descriptor(), true)
}

func (w *walker) next() (json.Token, error) {
	token, err := w.decoder.Token()
	switch {
	case errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF):
		return nil, w.errorf(int64(len(bytes.TrimRight(w.data, " \t\r\n"))), "the file ends in the middle of the snapshot; it was cut off")
	case err != nil:
		return nil, w.errorf(w.decoder.InputOffset(), "not valid JSON: %v", err)
	}
	return token, nil
}

// value reads one value. If it is an object, `message` describes it, unless that is nil.
func (w *walker) value(e entry, message protoreflect.MessageDescriptor, known bool) (err error) {
	if e.token, err = w.next(); err != nil {
		return err
	}
	if e.offset = w.decoder.InputOffset(); len(e.path) > maxDepth {
		return w.errorf(e.offset, "values are nested more than %d deep", maxDepth)
	}
	if known {
		if err := w.visit(e); err != nil {
			return err
		}
	}
	bracket, nested := e.token.(json.Delim)
	if !nested {
		return nil
	}
	known = known && (e.field != nil || len(e.path) == 0)
	for index := 0; w.decoder.More(); index++ {
		if bracket == '[' {
			err = w.value(entry{path: append(e.path, strconv.Itoa(index)), field: e.field}, message, known)
		} else {
			err = w.member(e, message, known)
		}
		if err != nil {
			return err
		}
	}
	_, err = w.next()
	return err
}

func (w *walker) member(object entry, message protoreflect.MessageDescriptor, known bool) error {
	token, err := w.next()
	if err != nil {
		return err
	}
	name, _ := token.(string)
	var e entry
	switch {
	case message == nil:
		known = false
	case message.IsMapEntry():
		e.field = message.Fields().ByName("value")
	default:
		if e.parent, e.field = message, message.Fields().ByTextName(name); e.field == nil {
			e.field = message.Fields().ByJSONName(name)
		}
		if e.field != nil {
			name = e.field.TextName()
		}
	}
	if e.path, message = append(object.path, name), nil; e.field != nil {
		message = e.field.Message()
	}
	return w.value(e, message, known)
}

var errFound = errors.New("found")

// find returns the offset of the value at a path or, if the file lacks it, of the nearest value around it.
func (d *document) find(path []string) (offset int64) {
	_ = d.walk(func(e entry) error { // the document has been decoded, so the only error is errFound
		if len(e.path) <= len(path) && slices.Equal(e.path, path[:len(e.path)]) {
			if offset = e.offset; len(e.path) == len(path) {
				return errFound
			}
		}
		return nil
	})
	return offset
}
