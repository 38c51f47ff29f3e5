package tree

import (
	"bytes"
	"encoding/json"
	"strconv"
)

type jsonReader struct {
	decoder *json.Decoder
	data    []byte
	offset  int64
	line    int
	repeats []Repeat
}

func parseJSON(data []byte) ([]*Value, []Repeat, error) {
	r := &jsonReader{decoder: json.NewDecoder(bytes.NewReader(data)), data: data, line: 1}
	r.decoder.UseNumber()
	root, err := r.value(0)
	if err != nil || root.Kind == Null {
		return nil, nil, err
	}
	return []*Value{root}, r.repeats, nil
}

func (r *jsonReader) token() (json.Token, error) {
	token, err := r.decoder.Token()
	if err != nil {
		return nil, &Error{r.line, err.Error()}
	}
	end := r.decoder.InputOffset()
	r.line += bytes.Count(r.data[r.offset:end], []byte("\n"))
	r.offset = end
	return token, nil
}

func (r *jsonReader) value(depth int) (*Value, error) {
	if depth > maxDepth {
		return nil, tooDeep(r.line)
	}
	token, err := r.token()
	if err != nil {
		return nil, err
	}
	v := &Value{Line: r.line}
	switch token := token.(type) {
	case bool:
		v.Kind, v.Bool, v.Text = Bool, token, strconv.FormatBool(token)
	case string:
		v.Kind, v.Text = Text, token
	case json.Number:
		v.Text = token.String()
		v.setNumber(v.Text, 10)
	case json.Delim:
		v.Kind = List
		if token == '{' {
			v.Kind = Map
		}
		err = r.members(v, depth)
	}
	return v, err
}

func (r *jsonReader) members(parent *Value, depth int) error {
	for r.decoder.More() {
		first, err := r.value(depth + 1)
		if err != nil {
			return err
		}
		if parent.Kind == List {
			parent.Items = append(parent.Items, first)
			continue
		}
		second, err := r.value(depth + 1)
		if err != nil {
			return err
		}
		if old, repeated := parent.set(Entry{first.Text, first.Line, second}); repeated {
			r.repeats = append(r.repeats, Repeat{first.Text, first.Line, old.Line})
		}
	}
	_, err := r.token()
	return err
}
