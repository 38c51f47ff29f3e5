package hostport

import (
	"reflect"
	"testing"
)

func TestParse(t *testing.T) {
	for text, want := range map[string]List{
		"a:1":           {Addresses: []string{"a:1"}},
		"a:https":       {Addresses: []string{"a:https"}},
		" a:1, [::1]:2": {Addresses: []string{"a:1", "[::1]:2"}},
		"dns:///a:1":    {Addresses: []string{"a:1"}, Expand: true},
	} {
		if got, err := Parse(text); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q: got %+v, %v", text, got, err)
		}
	}
	for _, text := range []string{"", "a", "a:", "a:port", "a:+1", "a:70000", "a:1,", "http://a:1", "dns:///a:1,b:2"} {
		if got, err := Parse(text); err == nil {
			t.Errorf("%q was read as %+v", text, got)
		}
	}
}
