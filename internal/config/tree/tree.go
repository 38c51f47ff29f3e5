// Package tree reads YAML or JSON into values that know their line.
//
// YAML is read as Ray reads it, in version 1.1: `yes` is a boolean, `010` is 8, `1e9` is text, `<<` merges
// shallowly, and the last of a repeated key wins. The work and the result are bounded, whatever the input.
package tree

import (
	"encoding/json"
	"fmt"
	"math"

	"github.com/tickscale/tickscale/internal/textfile"
)

// Limits on one input.
const (
	MaxBytes         = 4 << 20
	maxDepth         = 100
	maxDocuments     = 10_000
	maxExpandedBytes = 32 << 20
)

// Kind is the type of a value.
type Kind int

// The kinds of value.
const (
	Null Kind = iota
	Bool
	Int
	Float
	Text
	List
	Map
)

// Value is one node of a document. An alias shares its anchor's Value, so none may be changed.
type Value struct {
	Kind Kind
	Line int
	// Text is a scalar as it was written, without its quotes.
	Text string
	// Block is set for text in a `|` block, whose lines are the file's own.
	Block   bool
	Bool    bool
	Number  float64
	Items   []*Value
	Entries []Entry

	integer int64 // exact, where Number may not be
	index   map[string]int
}

// Entry is a key of a map, with the line of that key.
type Entry struct {
	Key   string
	Line  int
	Value *Value
}

// Repeat is a key that one map has twice.
type Repeat struct {
	Key             string
	Line, FirstLine int
}

// Error is input that cannot be read.
type Error struct {
	Line    int
	Message string
}

func (e *Error) Error() string { return fmt.Sprintf("line %d: %s", e.Line, e.Message) }

// Parse returns the documents that are not empty, and the keys that were repeated. Its error is an *Error.
func Parse(data []byte) ([]*Value, []Repeat, error) {
	if len(data) > MaxBytes {
		return nil, nil, &Error{Message: fmt.Sprintf("it is larger than the limit of %d MiB", MaxBytes>>20)}
	}
	data = textfile.Decode(data)
	// JSON is nearly YAML, but for tabs, some escapes and numbers such as 1e9.
	if json.Valid(data) {
		return parseJSON(data)
	}
	return parseYAML(data)
}

// Lookup finds a key. It finds none in a value that is nil or not a map.
func (v *Value) Lookup(key string) (Entry, bool) {
	if v == nil {
		return Entry{}, false
	}
	i, ok := v.index[key]
	if !ok {
		return Entry{}, false
	}
	return v.Entries[i], true
}

// Plain returns the value as nil, bool, int64, float64, string, []any or map[string]any.
// A number that JSON cannot hold is returned as text.
func (v *Value) Plain() any {
	switch {
	case v == nil || v.Kind == Null:
		return nil
	case v.Kind == Bool:
		return v.Bool
	case v.Kind == Int:
		return v.integer
	case v.Kind == Float && !math.IsInf(v.Number, 0) && !math.IsNaN(v.Number):
		return v.Number
	case v.Kind == List:
		items := make([]any, len(v.Items))
		for i, item := range v.Items {
			items[i] = item.Plain()
		}
		return items
	case v.Kind == Map:
		entries := make(map[string]any, len(v.Entries))
		for _, entry := range v.Entries {
			entries[entry.Key] = entry.Value.Plain()
		}
		return entries
	}
	return v.Text
}

// set adds an entry to a map, and returns the one that it replaced, if any.
func (v *Value) set(entry Entry) (Entry, bool) {
	if i, ok := v.index[entry.Key]; ok {
		old := v.Entries[i]
		v.Entries[i] = entry
		return old, true
	}
	if v.index == nil {
		v.index = map[string]int{}
	}
	v.index[entry.Key] = len(v.Entries)
	v.Entries = append(v.Entries, entry)
	return Entry{}, false
}

func tooDeep(line int) *Error {
	return &Error{line, fmt.Sprintf("values are nested deeper than the limit of %d levels", maxDepth)}
}
