package mutants

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// root is the repository's, from this package's directory.
const root = "../.."

// mutant is one patch. It quotes as little of the product as it can, so that it survives edits nearby:
//
//	What the rule is, in any number of lines.
//	Killed-by: ./internal/core TestName [flags of the test]
//	--- internal/core
//	-a piece of code
//	+what takes its place
//
// The piece must stand exactly once in the package's source files. It may be any part of a line or of several, and the
// spaces and line breaks between its words do not count. With no + line, it is deleted.
type mutant struct {
	name    string
	killers []killer
	edits   []edit
}

// killer is a test that must fail with a patch.
type killer struct {
	pkg, test string
	flags     []string
}

type edit struct{ pkg, before, after string }

func readMutants(t *testing.T) []mutant {
	t.Helper()
	paths, _ := filepath.Glob("testdata/*.patch")
	if len(paths) == 0 {
		t.Fatal("there are no patches")
	}
	var mutants []mutant
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		m, err := parse(string(text))
		if err != nil {
			t.Fatalf("%s: %v", path, err)
		}
		m.name = strings.TrimSuffix(filepath.Base(path), ".patch")
		mutants = append(mutants, m)
	}
	return mutants
}

func parse(text string) (m mutant, _ error) {
	for line := range strings.Lines(text) {
		switch fields := strings.Fields(line); {
		case len(fields) >= 3 && fields[0] == "Killed-by:":
			m.killers = append(m.killers, killer{fields[1], fields[2], fields[3:]})
		case len(fields) == 2 && fields[0] == "---":
			m.edits = append(m.edits, edit{pkg: fields[1]})
		case len(m.edits) == 0:
		case line[0] == '-':
			m.edits[len(m.edits)-1].before += line[1:]
		case line[0] == '+':
			m.edits[len(m.edits)-1].after += line[1:]
		default:
			return m, fmt.Errorf("%q begins with neither - nor +", line)
		}
	}
	if len(m.killers) == 0 || len(m.edits) == 0 {
		return m, errors.New("a patch needs a Killed-by line and an edit")
	}
	return m, nil
}

// apply returns the patched text of each file that the mutant changes, by its path from the root.
func (m mutant) apply() (map[string]string, error) {
	patched := map[string]string{}
	for _, e := range m.edits {
		piece, found := regexp.MustCompile(strings.Join(strings.Fields(regexp.QuoteMeta(e.before)), `\s+`)), 0
		files, err := readPackage(e.pkg)
		if err != nil {
			return nil, err
		}
		for path, text := range files {
			if earlier, ok := patched[path]; ok {
				text = earlier
			}
			if n := len(piece.FindAllStringIndex(text, -1)); n > 0 && !strings.HasSuffix(path, "_test.go") {
				found += n
				patched[path] = piece.ReplaceAllLiteralString(text, strings.TrimSpace(e.after))
			}
		}
		if found != 1 {
			return nil, fmt.Errorf("this code must stand once in %s, and stands there %d times:\n\t%s", e.pkg, found, e.before)
		}
	}
	return patched, nil
}

// readPackage returns the text of each Go file in a folder, by its path from the root.
func readPackage(pkg string) (map[string]string, error) {
	paths, _ := filepath.Glob(filepath.Join(root, pkg, "*.go"))
	files := map[string]string{}
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		files[filepath.Join(pkg, filepath.Base(path))] = string(data)
	}
	return files, nil
}

func (k killer) check() error {
	files, err := readPackage(k.pkg)
	for _, text := range files {
		if strings.Contains(text, "\nfunc "+k.test+"(") {
			return nil
		}
	}
	return errors.Join(err, fmt.Errorf("%s has no %s", k.pkg, k.test))
}

func TestEveryPatchApplies(t *testing.T) {
	for _, m := range readMutants(t) {
		_, err := m.apply()
		for _, k := range m.killers {
			err = errors.Join(err, k.check())
		}
		if err != nil {
			t.Errorf("%v\nEdit test/mutants/testdata/%s.patch so that it takes the same rule out of today's code. Then run:\n"+
				"\tgo test -tags mutants ./test/mutants -run /%[2]s", err, m.name)
		}
	}
}
