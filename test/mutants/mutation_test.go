//go:build mutants

package mutants

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestEveryMutantIsKilled(t *testing.T) {
	passes := map[string]bool{}
	for _, m := range readMutants(t) {
		t.Run(m.name, func(t *testing.T) {
			for _, k := range m.killers {
				// A test that fails anyway would kill any mutant.
				if name := fmt.Sprint(k); !passes[name] {
					if output, err := k.run(t); err != nil {
						t.Fatalf("%s fails without the patch: %v\n%s", k.test, err, output)
					}
					passes[name] = true
				}
				// A patch that does not compile fails too, but prints no such line.
				if output, _ := k.run(t, "-overlay", writeOverlay(t, m)); !strings.Contains(output, "--- FAIL: "+k.test+" ") {
					t.Errorf("%s does not fail with the patch:\n%s", k.test, output)
				}
			}
		})
	}
}

func (k killer) run(t *testing.T, buildFlags ...string) (string, error) {
	args := slices.Concat([]string{"test", "-vet=off"}, buildFlags, []string{k.pkg, "-run", "^" + k.test + "$"}, k.flags)
	cmd := exec.CommandContext(t.Context(), "go", args...)
	cmd.Dir = root
	output, err := cmd.CombinedOutput()
	return string(output), err
}

// writeOverlay returns the path of a file that tells the go command to read the patched files instead of the real ones.
func writeOverlay(t *testing.T, m mutant) string {
	t.Helper()
	files, err := m.apply()
	if err != nil {
		t.Fatal(err)
	}
	write := func(name string, data []byte) string {
		path := filepath.Join(t.TempDir(), name)
		if err := os.WriteFile(path, data, 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	replace := map[string]string{}
	for path, text := range files {
		replace[path] = write(filepath.Base(path), []byte(text))
	}
	overlay, err := json.Marshal(map[string]any{"Replace": replace})
	if err != nil {
		t.Fatal(err)
	}
	return write("overlay.json", overlay)
}
