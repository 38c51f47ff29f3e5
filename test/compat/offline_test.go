package compat

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestCommandsAndFlags(t *testing.T) {
	found := facts{}
	found.addHelp(t)
	found.hold(t, "flags")
}

var (
	commandList = regexp.MustCompile(`(?s)\nAvailable Commands:\n(.*?)\n\n`)
	flagLine    = regexp.MustCompile(`(?m)^  (?:(-\w), |    )(--[\w-]+)`)
)

// addHelp adds the command at path, its flags, and every command below it.
func (f facts) addHelp(t *testing.T, path ...string) {
	help, name := string(run(t, append(slices.Clone(path), "--help")...)), strings.TrimSpace("tickscale "+strings.Join(path, " "))
	f.add(name)
	_, flags, _ := strings.Cut(help, "\nFlags:\n")
	for _, match := range flagLine.FindAllStringSubmatch(flags, -1) {
		f.add(name, match[2])
		if match[1] != "" {
			f.add(name, match[1], "is", match[2])
		}
	}
	if list := commandList.FindStringSubmatch(help); list != nil {
		for line := range strings.Lines(list[1]) {
			f.addHelp(t, append(slices.Clone(path), strings.Fields(line)[0])...)
		}
	}
}

// A key that is no longer read changes a value, or the digest of the launch settings, or is refused.
func TestConfigsMeanTheSame(t *testing.T) {
	found := facts{}
	files, _ := filepath.Glob("testdata/configs/*")
	for _, file := range files {
		walk(t, run(t, "check", file, "--output", "json"), func(path string, value any) {
			if !strings.HasPrefix(path, ".warnings") {
				found.add(filepath.Base(file), path, "=", fmt.Sprint(value))
			}
		})
	}
	found.hold(t, "configs")
}

func TestJSONOfOfflineCommands(t *testing.T) {
	found, config := facts{}, configFor(t, "127.0.0.1:1")
	found.addJSON(t, "version", run(t, "version", "-o", "json"))
	found.addJSON(t, "check", run(t, "check", "testdata/misspelt.yaml", "-o", "json"))
	found.addJSON(t, "plan", run(t, "plan", "--config", config, "--demand", "CPU=4 x3", "--placements", "-o", "json"))
	found.addJSON(t, "simulate", run(t, "simulate", "--config", config, "--workload", "testdata/workload.csv", "-o", "json"))
	found.addJSON(t, "explain", run(t, "explain", "--snapshot", "testdata/snapshot.json", "-o", "json"))
	found.addJSON(t, "explain", run(t, "explain", "gpu", "--snapshot", "testdata/snapshot.json", "-o", "json"))
	found.hold(t, "json")
}

// addJSON adds the path and the type of each value in a document.
func (f facts) addJSON(t *testing.T, name string, document []byte) {
	t.Helper()
	walk(t, document, func(path string, value any) {
		f.add(name, path, strings.Replace(fmt.Sprintf("%T", value), "float64", "number", 1))
	})
}

// walk visits each string, number and boolean of a document, with a path such as .nodes[].id.
func walk(t *testing.T, document []byte, visit func(path string, value any)) {
	t.Helper()
	var root any
	if err := json.Unmarshal(document, &root); err != nil {
		t.Fatalf("%v in:\n%s", err, document)
	}
	var descend func(path string, value any)
	descend = func(path string, value any) {
		switch value := value.(type) {
		case nil:
		case map[string]any:
			for key, member := range value {
				descend(path+"."+key, member)
			}
		case []any:
			for _, item := range value {
				descend(path+"[]", item)
			}
		default:
			visit(path, value)
		}
	}
	descend("", root)
}
