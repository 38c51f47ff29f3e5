package tree

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
)

func TestValues(t *testing.T) {
	for given, want := range map[string]string{
		"[yes, No, on, OFF, True, y, n, 'yes', ~]":                    `[true,false,true,false,true,"y","n","yes",null]`,
		"[010, 08, 0o10, 0x1F, 0b11, 1_000, -1:30, +7]":               `[8,"08","0o10",31,3,1000,-90,7]`,
		"[1e9, 1.0e9, 1.0e+9, .5, 3., .inf, 2024-01-02, a]":           `["1e9","1.0e9",1000000000,0.5,3,".inf","2024-01-02","a"]`,
		"[!!str 1, !!float 1e3, !!int '4', 9007199254740993]":         `["1",1000,4,9007199254740993]`,
		"m: {\n}\nl: [\n1,\n]":                                        `{"l":[1],"m":{}}`,
		"a: &a {r: {x: 1}, k: 1}\nb: {r: {y: 2}, <<: *a}":             `{"a":{"k":1,"r":{"x":1}},"b":{"k":1,"r":{"y":2}}}`,
		"a:\n  b: {\nc: 'd'#note\n}#note":                             `{"a":{"b":{"c":"d"}}}`,
		`{a: &a {b: "\/"}, c: {<<: *a}, d: [no, 'no', !!str 1]}`:      `{"a":{"b":"/"},"c":{"b":"/"},"d":[false,"no","1"]}`,
		"é: 'ü'#1\r\nl:\r\n- - m: {\r\nk: 'x: #y',\r\nü: z}#2\r\n":    `{"l":[[{"m":{"k":"x: #y","ü":"z"}}]],"é":"ü"}`,
		"a: |#note\n  b#c: d\n":                                       `{"a":"b#c: d\n"}`,
		"a: &p3.2xlarge 1\n\t\nb: [*p3.2xlarge, x?y]":                 `{"a":1,"b":[1,"x?y"]}`,
		"{<<: [{a: 1}, {a: 2, b: 2}]}":                                `{"a":1,"b":2}`,
		"{<<: {a: 1}, <<: {a: 2}, '<<': 3}":                           `{"\u003c\u003c":3,"a":2}`,
		"\ufeff{\r\n\t\"a\": [1e3, \"\\ud83d\\ude00\\/\", null]\r\n}": `{"a":[1000,"😀/",null]}`,
	} {
		documents, _, err := Parse([]byte(given))
		if err != nil {
			t.Errorf("%q: %v", given, err)
			continue
		}
		if got, _ := json.Marshal(documents[0].Plain()); string(got) != want {
			t.Errorf("%q = %s, want %s", given, got, want)
		}
	}
}

func TestTheLastOfARepeatedKeyWins(t *testing.T) {
	for _, given := range []string{"\na: 1\nb: 2\na: 3", "{\n\"a\": 1,\n\"b\": 2,\n\"a\": 3}"} {
		documents, repeats, err := Parse([]byte(given))
		if err != nil {
			t.Fatal(err)
		}
		entry, _ := documents[0].Lookup("a")
		if entry.Value.Number != 3 || entry.Line != 4 || len(repeats) != 1 || repeats[0] != (Repeat{"a", 4, 2}) {
			t.Errorf("%q: entry %v, repeats %v", given, entry, repeats)
		}
	}
}

func TestRefusals(t *testing.T) {
	laughs, chain := "a0: &a0 [x]\n", "a0: &a0 [x]\n"
	for i := 1; i < 200; i++ {
		laughs += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*a%d,", i-1), 10))
		chain += fmt.Sprintf("a%d: &a%[1]d [*a%d]\n", i, i-1)
	}
	for _, tc := range []struct {
		given, cause string
		line         int
	}{
		{strings.Repeat(" ", MaxBytes+1), "larger than the limit of 4 MiB", 0},
		{strings.Repeat("[", 100_000), "nested deeper", 1},
		{strings.Repeat("[", 500) + strings.Repeat("]", 500), "nested deeper", 1},
		{strings.Repeat("---\n", 1_000_000), "limit of 10000 documents", 10_001},
		{chain, "nested deeper", 100},
		{laughs, "aliases expand", 7},
		{"a: 1\nb: &b [*b]", "inside its own anchor", 2},
		{"a: 1\nb: *c", "unknown anchor", 2},
		{"a:\n\tb: 1", "not tabs", 2},
		{"a: 1\nb: {c: 1,\n", "cut off", 2},
		{"a: 1\nb: 'c", "cut off", 2},
		{"a: 1\nb: \xff\nc: 1", "UTF-8", 2},
		{"a: 1\nb: {{ .Values.b }}", "template", 2},
		{"```yaml\na: 1", "backticks", 1},
		{"a:\u00a01\nb: 2", "no-break space", 2},
		{"a:\n  b: 1\n  c: 2\n d: 3", "expected key", 4},
		{"a: 'b'#note\nc: 1\nd: @", "cannot start", 3},
		{"a: 'b'#note\nc: d: e", "not allowed", 2},
		{"a: |\n    text\n  b: c: d", "expected key", 3},
		{"<<: 1", "merges a map", 1},
	} {
		_, _, err := Parse([]byte(tc.given))
		if got, ok := errors.AsType[*Error](err); !ok || got.Line != tc.line || !strings.Contains(got.Message, tc.cause) {
			t.Errorf("%.30q: error = %v, want %q on line %d", tc.given, err, tc.cause, tc.line)
		}
	}
}
