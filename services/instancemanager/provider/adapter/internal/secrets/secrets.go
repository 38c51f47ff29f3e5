// Package secrets takes secrets out of what commands and cloud SDKs print.
//
// A secret is a value whose name says so, such as that of HF_TOKEN or --password, or the password in a URL. Those that
// the config or the environment holds are hidden wherever they appear, and any other where it follows its name.
package secrets

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

const (
	mask = "[hidden]"
	// shortest keeps a value such as 1 or true from being hidden everywhere.
	shortest = 5
	name     = `[\w.-]*(?:secret|passw|passphrase|token|credential|api[_-]?key|access[_-]?key|account[_-]?key|[_-]key\b|[_-]pass\b)[\w.-]*`
	value    = `("[^"]*"|'[^']*'|[^\s"';&|]+)`
)

var (
	secretName = regexp.MustCompile(`(?i)^` + name + `$`)
	// Each has one group, which is the secret.
	patterns = []*regexp.Regexp{
		regexp.MustCompile(`(?i)` + name + `(?:=|["']: *)` + value),
		regexp.MustCompile(`(?i)(?:(?:^|\s)--` + name + `|\bconfigure set ` + name + `|\blogin\b[^;&|]* -p|\bbearer|\bauthorization: \w+) +` + value),
		regexp.MustCompile(`://(?:[^\s/@:]*:)?([^\s/@]+)@`),
	}
)

// Set is the secrets that are known by their values. The zero value knows none.
type Set struct{ values []string }

// AddText adds the secrets in a command, or in a variable that is written NAME=value.
func (s *Set) AddText(text string) {
	for _, pattern := range patterns {
		for _, match := range pattern.FindAllStringSubmatch(text, -1) {
			s.add(strings.Trim(match[1], `"'`))
		}
	}
}

// AddTree adds the secrets in a decoded config: all that stands under a secret's name, and those in any other text.
func (s *Set) AddTree(tree any) { s.walk(tree, false) }

func (s *Set) walk(tree any, secret bool) {
	switch tree := tree.(type) {
	case map[string]any:
		for key, child := range tree {
			s.walk(child, secret && key != "type" || secretName.MatchString(key))
		}
	case []any:
		for _, child := range tree {
			s.walk(child, secret)
		}
	case string:
		if s.AddText(tree); secret {
			s.add(tree)
		}
	}
}

// add takes each line by itself, since output is cleaned a line at a time.
func (s *Set) add(secret string) {
	for line := range strings.Lines(secret) {
		if line = strings.TrimSpace(line); len(line) >= shortest && !slices.Contains(s.values, line) {
			s.values = append(s.values, line)
		}
	}
	// Hiding a part of a secret first would leave the rest of it.
	slices.SortFunc(s.values, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
}

// Hide returns the text without its secrets.
func (s *Set) Hide(text string) string {
	for _, secret := range s.values {
		text = strings.ReplaceAll(text, secret, mask)
	}
	for _, pattern := range patterns {
		for _, at := range slices.Backward(pattern.FindAllStringSubmatchIndex(text, -1)) {
			text = text[:at[2]] + mask + text[at[3]:]
		}
	}
	return text
}
