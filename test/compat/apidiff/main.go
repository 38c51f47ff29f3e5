// Command apidiff fails if a Go program that compiles against one tree may not compile against another.
//
//	apidiff RELEASE_FOLDER PRESENT_FOLDER EXCEPTIONS_FILE
//
// It compares every package of the release that another module can import.
package main

import (
	"errors"
	"fmt"
	"go/types"
	"maps"
	"os"
	"slices"
	"strings"

	"golang.org/x/exp/apidiff"
	"golang.org/x/tools/go/packages"
)

const module = "github.com/tickscale/tickscale/"

func main() {
	if len(os.Args) != 4 {
		fmt.Fprintln(os.Stderr, "usage: apidiff RELEASE_FOLDER PRESENT_FOLDER EXCEPTIONS_FILE")
		os.Exit(2)
	}
	if err := run(os.Args[1], os.Args[2], os.Args[3]); err != nil {
		fmt.Fprintln(os.Stderr, "apidiff:", err)
		os.Exit(1)
	}
}

func run(releaseFolder, presentFolder, exceptionsFile string) error {
	excepted, err := readExceptions(exceptionsFile)
	if err != nil {
		return err
	}
	released, err := importable(releaseFolder)
	if err != nil {
		return err
	}
	present, err := importable(presentFolder)
	if err != nil {
		return err
	}
	broken := slices.DeleteFunc(breaks(released, present), func(change string) bool {
		name, _, _ := strings.Cut(change, ": ")
		return excepted[name]
	})
	if len(broken) > 0 {
		return fmt.Errorf("these changes break the released API; undo them, or see %s:\n\t%s",
			exceptionsFile, strings.Join(broken, "\n\t"))
	}
	fmt.Printf("%d packages keep the released API\n", len(released))
	return nil
}

// breaks returns a line "PACKAGE NAME: CHANGE" for each incompatible change.
func breaks(released, present map[string]*types.Package) (changes []string) {
	for _, path := range slices.Sorted(maps.Keys(released)) {
		if present[path] == nil {
			changes = append(changes, path+": removed")
			continue
		}
		for _, change := range apidiff.Changes(released[path], present[path]).Changes {
			if !change.Compatible {
				changes = append(changes, path+" "+change.Message)
			}
		}
	}
	return changes
}

// importable reads types from the compiler's export data, so a tree that is already built costs almost nothing.
func importable(folder string) (map[string]*types.Package, error) {
	config := &packages.Config{Dir: folder, Mode: packages.NeedName | packages.NeedTypes}
	loaded, err := packages.Load(config, "./pkg/...", "./services/...")
	if err != nil {
		return nil, err
	}
	if packages.PrintErrors(loaded) > 0 || len(loaded) == 0 {
		return nil, errors.New("cannot load the packages in " + folder)
	}
	byPath := map[string]*types.Package{}
	for _, p := range loaded {
		if !slices.Contains(strings.Split(p.PkgPath, "/"), "internal") {
			byPath[strings.TrimPrefix(p.PkgPath, module)] = p.Types
		}
	}
	return byPath, nil
}

// readExceptions reads lines of the form "PACKAGE NAME: REASON".
func readExceptions(path string) (map[string]bool, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	excepted := map[string]bool{}
	for i, line := range strings.Split(string(text), "\n") {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		name, _, hasReason := strings.Cut(line, ": ")
		if !hasReason {
			return nil, fmt.Errorf("%s:%d: write PACKAGE NAME: REASON", path, i+1)
		}
		excepted[name] = true
	}
	return excepted, nil
}
