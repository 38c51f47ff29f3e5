package tree

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"go.yaml.in/yaml/v3"
	yamlv4 "go.yaml.in/yaml/v4"
)

// compose returns a node for each document. Neither version of the library reads all that Ray's parser does.
// Version 4 refuses a comment with no space before it, and a flow map whose keys are not indented; version 3
// refuses the escape \/, and is vague about where an error is.
func compose(data []byte) ([]*yaml.Node, error) {
	documents, olderErr := composeV3(data)
	if olderErr == nil || errors.As(olderErr, new(*Error)) {
		return documents, olderErr
	}
	documents, newerErr := composeV4(data)
	if newerErr != nil {
		return nil, syntaxError(olderErr, newerErr, data)
	}
	return documents, nil
}

func composeV3(data []byte) (documents []*yaml.Node, err error) {
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
		document := &yaml.Node{}
		if err := decoder.Decode(document); errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			return nil, err
		}
		if len(documents) == maxDocuments {
			return nil, &Error{document.Line, fmt.Sprintf("there are more than the limit of %d documents", maxDocuments)}
		}
		documents = append(documents, document)
	}
}

func composeV4(data []byte) (documents []*yaml.Node, err error) {
	var nodes []yamlv4.Node
	if err := yamlv4.Load(data, &nodes, yamlv4.WithAllDocuments()); err != nil {
		return nil, err
	}
	anchors := map[*yamlv4.Node]*yaml.Node{}
	for i := range nodes {
		documents = append(documents, toV3(&nodes[i], anchors))
	}
	return documents, nil
}

// toV3 relies on the two versions numbering kinds and styles alike.
func toV3(node *yamlv4.Node, anchors map[*yamlv4.Node]*yaml.Node) *yaml.Node {
	converted := &yaml.Node{
		Kind: yaml.Kind(node.Kind), Style: yaml.Style(node.Style), Tag: node.Tag, Value: node.Value,
		Anchor: node.Anchor, Alias: anchors[node.Alias], Line: node.Line,
	}
	if node.Anchor != "" {
		anchors[node] = converted
	}
	for _, child := range node.Content {
		converted.Content = append(converted.Content, toV3(child, anchors))
	}
	return converted
}
