package tree

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"
)

// valueOverhead is what a value counts towards the expanded size, beside its text.
const valueOverhead = 16

type yamlReader struct {
	anchors map[*yaml.Node]*anchor
	repeats []Repeat
	size    int // of all that was read, as if each alias were written out
	aliased int // the part of size that aliases added
	deepest int
}

// anchor is what an alias of a node stands for. Its value is nil while the node is being read.
type anchor struct {
	value       *Value
	size, depth int
}

func parseYAML(data []byte) ([]*Value, []Repeat, error) {
	nodes, err := compose(data)
	if err != nil {
		return nil, nil, err
	}
	r := &yamlReader{anchors: map[*yaml.Node]*anchor{}}
	var documents []*Value
	for _, node := range nodes {
		for _, content := range node.Content {
			root, err := r.value(content, 0)
			if err != nil {
				return nil, nil, err
			}
			if root.Kind != Null {
				documents = append(documents, root)
			}
		}
	}
	return documents, r.repeats, nil
}

func (r *yamlReader) value(node *yaml.Node, depth int) (*Value, error) {
	if depth > maxDepth {
		return nil, tooDeep(node.Line)
	}
	if node.Kind == yaml.AliasNode {
		return r.alias(node, depth)
	}
	if node.Anchor == "" {
		return r.convert(node, depth)
	}
	a, sizeBefore, deepestBefore := &anchor{}, r.size, r.deepest
	r.anchors[node], r.deepest = a, depth
	v, err := r.convert(node, depth)
	*a = anchor{v, r.size - sizeBefore, r.deepest - depth}
	r.deepest = max(r.deepest, deepestBefore)
	return v, err
}

func (r *yamlReader) alias(node *yaml.Node, depth int) (*Value, error) {
	a := r.anchors[node.Alias]
	if a == nil || a.value == nil {
		return nil, &Error{node.Line, fmt.Sprintf("the alias *%s stands inside its own anchor", node.Value)}
	}
	r.size += a.size
	r.aliased += a.size
	r.deepest = max(r.deepest, depth+a.depth)
	switch {
	case r.aliased > maxExpandedBytes:
		return nil, &Error{node.Line, fmt.Sprintf("aliases expand to more than the limit of %d MiB", maxExpandedBytes>>20)}
	case depth+a.depth > maxDepth:
		return nil, tooDeep(node.Line)
	}
	return a.value, nil
}

func (r *yamlReader) convert(node *yaml.Node, depth int) (*Value, error) {
	r.size += valueOverhead + len(node.Value)
	r.deepest = max(r.deepest, depth)
	if node.Style&yaml.TaggedStyle != 0 && !strings.HasPrefix(node.ShortTag(), "!!") {
		return nil, unknownTag(node)
	}
	switch node.Kind {
	case yaml.MappingNode:
		return r.mapping(node, depth)
	case yaml.SequenceNode:
		list := &Value{Kind: List, Line: node.Line}
		for _, child := range node.Content {
			item, err := r.value(child, depth+1)
			if err != nil {
				return nil, err
			}
			list.Items = append(list.Items, item)
		}
		return list, nil
	default:
		return scalar(node)
	}
}

func (r *yamlReader) mapping(node *yaml.Node, depth int) (*Value, error) {
	v := &Value{Kind: Map, Line: node.Line}
	var merged []*Value
	for i := 0; i+1 < len(node.Content); i += 2 {
		keyNode := node.Content[i]
		key, err := r.value(keyNode, depth+1)
		if err != nil {
			return nil, err
		}
		if key.Kind == List || key.Kind == Map {
			return nil, &Error{keyNode.Line, "a list or a map stands where a key belongs; if this is a template, fill it in first"}
		}
		value, err := r.value(node.Content[i+1], depth+1)
		if err != nil {
			return nil, err
		}
		if key.Text == "<<" && keyNode.Style == 0 {
			sources := value.Items
			if value.Kind != List {
				sources = []*Value{value}
			}
			if slices.ContainsFunc(sources, func(source *Value) bool { return source.Kind != Map }) {
				return nil, &Error{keyNode.Line, "<< merges a map or a list of maps, such as `<<: *base`"}
			}
			merged = append(merged, sources...)
			// Of two << keys the later wins; within one list, the earlier map.
			slices.Reverse(merged[len(merged)-len(sources):])
		} else if old, repeated := v.set(Entry{key.Text, keyNode.Line, value}); repeated {
			r.repeats = append(r.repeats, Repeat{key.Text, keyNode.Line, old.Line})
		}
	}
	for _, source := range slices.Backward(merged) {
		for _, entry := range source.Entries {
			if _, written := v.Lookup(entry.Key); !written {
				v.set(entry)
			}
		}
	}
	return v, nil
}

func scalar(node *yaml.Node) (*Value, error) {
	v := &Value{Kind: Text, Line: node.Line, Text: node.Value, Block: node.Style&yaml.LiteralStyle != 0}
	if node.Style&yaml.TaggedStyle == 0 {
		if node.Style&(yaml.SingleQuotedStyle|yaml.DoubleQuotedStyle|yaml.LiteralStyle|yaml.FoldedStyle) == 0 {
			v.resolve()
		}
		return v, nil
	}
	switch node.ShortTag() {
	case "!!str", "!!timestamp", "!!binary":
	case "!!int", "!!bool", "!!null":
		v.resolve()
	case "!!float":
		if n, err := strconv.ParseFloat(v.Text, 64); err == nil {
			v.Kind, v.Number = Float, n
		} else {
			v.resolve()
		}
	default:
		return nil, unknownTag(node)
	}
	return v, nil
}

func unknownTag(node *yaml.Node) *Error {
	return &Error{node.Line, "a value that begins with ! is a YAML tag; put it in quotes"}
}
