package tree

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"
)

// maxRereadBytes bounds the work of compose, which parses the text again for each place that it pads.
const maxRereadBytes = 32 << 20

// lacksSpace gives the character at which the library stops, for each refusal that spaces before it may cure.
// Ray's parser accepts both: a comment that touches a value, as in `'a'#note`, and a key inside braces that is
// indented less than the map around them.
var lacksSpace = map[string]byte{
	"found a comment without preceding whitespace":   '#',
	"mapping values are not allowed in this context": ':',
}

// compose returns a node for each document. Where the library wants more space than Ray's parser does, it adds
// some and tries again. Spaces before a comment or a key's colon change no value and no line number.
func compose(data []byte) ([]*yaml.Node, error) {
	var padding []byte
	for padded, reread := -1, 0; ; reread += len(data) {
		documents, err := load(data)
		refusal, ok := errors.AsType[*yaml.LoadError](err)
		if !ok {
			return documents, err
		}
		at := byteOffset(data, refusal.Mark.Index)
		sign, curable := lacksSpace[refusal.Message]
		if !curable || at <= padded || at == len(data) || data[at] != sign || reread > maxRereadBytes {
			return nil, syntaxError(refusal, data)
		}
		if padding == nil {
			padding = bytes.Repeat([]byte(" "), deepestIndentation(data)+1)
		}
		data, padded = slices.Concat(data[:at], padding, data[at:]), at+len(padding)
	}
}

// load fails with an *Error or a *yaml.LoadError.
func load(data []byte) (documents []*yaml.Node, err error) {
	loader, err := yaml.NewLoader(bytes.NewReader(data), yaml.WithV4Defaults())
	for err == nil {
		document := &yaml.Node{}
		if err = loader.Load(document); err == nil && len(documents) == maxDocuments {
			return nil, &Error{document.Line, fmt.Sprintf("there are more than the limit of %d documents", maxDocuments)}
		} else if err == nil {
			documents = append(documents, document)
		}
	}
	if errors.Is(err, io.EOF) {
		return documents, nil
	} else if errors.As(err, new(*yaml.LoadError)) {
		return nil, err
	}
	return nil, &Error{1, notValid + strings.TrimPrefix(err.Error(), "yaml: ")}
}

// byteOffset finds a character by its index, as the library counts.
func byteOffset(data []byte, index int) (offset int) {
	for ; index > 0 && offset < len(data); index-- {
		_, size := utf8.DecodeRune(data[offset:])
		offset += size
	}
	return offset
}

func deepestIndentation(data []byte) (columns int) {
	for line := range bytes.Lines(data) {
		columns = max(columns, len(line)-len(bytes.TrimLeft(line, " ?:-")))
	}
	return columns
}
