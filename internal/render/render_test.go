package render

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode"

	"pgregory.net/rapid"
)

func TestClean(t *testing.T) {
	for given, want := range map[string]string{
		"gpu-é 训练 'a' \\": "gpu-é 训练 'a' \\",
		"\x1b[2Jred":      `\x1b[2Jred`,
		"a\nb\r\tc":       `a\nb\r\tc`,
		"\u009b31m\x7f":   `\u009b31m\x7f`,
		"a\u202eb\u2028":  `a\u202eb\u2028`,
		"\x9b":            "\ufffd",
	} {
		if got := Clean(given); got != want {
			t.Errorf("Clean(%q) = %q, want %q", given, got, want)
		}
	}
}

func hasControl(text string) bool {
	return strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsGraphic(r) })
}

func TestCleanJSONKeepsTheValue(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := rapid.String().Draw(t, "text") + "\u009b\x7f\U000e0041"
		document, _ := json.Marshal(want)
		clean := CleanJSON(document)
		var got string
		if err := json.Unmarshal(clean, &got); err != nil || got != want || hasControl(string(clean)) {
			t.Fatalf("%q became %q (%v)", want, clean, err)
		}
	})
}

func TestNoLineIsWiderThanThePageOrHoldsAControl(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		columns := rapid.IntRange(narrowest, 100).Draw(t, "columns")
		text := rapid.StringN(0, 200, -1)
		page := NewPage(columns)
		page.Text(2, "%s", text.Draw(t, "paragraph"))
		page.Table([]Column{{Title: "A"}, {Title: "B", Right: true}}, [][]string{{text.Draw(t, "a"), text.Draw(t, "b")}})
		for _, line := range page.Lines() {
			if Width(line) > columns || hasControl(line) {
				t.Fatalf("line %q on a page of %d columns", line, columns)
			}
		}
	})
}

func TestLayout(t *testing.T) {
	page := NewPage(24)
	page.Text(1, "the largest type has one GPU and no more")
	page.Break()
	page.Table([]Column{{Title: "TYPE"}, {Title: "EMPTY"}, {Title: "N", Right: true}},
		[][]string{{"训练", "", "10000"}, {"a-very-long-name-of-a-type", "", "7"}})
	const want = `  the largest type has
    one GPU and no more

TYPE                   N
训练               10000
a-very-long-name…      7
`
	if got := page.String(); got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}

func TestRedrawNeverScrolls(t *testing.T) {
	if got, want := Redraw("a\nb\nc\n", 2), "\x1b[H\x1b[2Ka\n\x1b[2K…\n\x1b[J"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestACharacterOfSeveralCodePointsIsNeverSplit(t *testing.T) {
	const wave = "\U0001F44B\U0001F3FD" // a hand and its skin tone, two columns together
	if got := Shorten(strings.Repeat(wave, 3), 5); got != wave+wave+"…" {
		t.Errorf("shortened to %q", got)
	}
	if head, rest := cut(wave+wave, 3); head != wave || rest != wave {
		t.Errorf("cut into %q and %q", head, rest)
	}
}

func TestATableWithoutTitlesHasNoHeader(t *testing.T) {
	page := NewPage(0)
	page.Table(make([]Column, 2), [][]string{{"a", "b"}, {"ccc", "d"}})
	if got := page.String(); got != "a    b\nccc  d\n" {
		t.Errorf("got %q", got)
	}
}
