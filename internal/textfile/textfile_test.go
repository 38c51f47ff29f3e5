package textfile

import "testing"

func TestDecode(t *testing.T) {
	for given, want := range map[string]string{
		"":                         "",
		"a":                        "a",
		"é":                        "é",
		"\xef\xbb\xbfé":            "é",
		"\xff\xfe\xe9\x00":         "é",
		"\xfe\xff\x00\xe9":         "é",
		"\xff\xfe\x3d\xd8\x00\xde": "😀",
		"\xff\xfea\x00b":           "a\ufffd",
		"\xff\xfe\x3d\xd8":         "\ufffd",
		"caf\xe9":                  "caf\xe9",
	} {
		if got := string(Decode([]byte(given))); got != want {
			t.Errorf("Decode(%q) = %q, want %q", given, got, want)
		}
	}
}
