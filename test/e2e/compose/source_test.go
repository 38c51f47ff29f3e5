//go:build e2e

package compose

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tickscale/tickscale/test/internal/harness"
)

// fakeGo answers `go build` with the binary that is already built, since compiling with no cache takes minutes.
const fakeGo = `#!/usr/bin/env bash
[[ $1 == build ]] || exit 0
while [[ $1 != -o ]]; do shift; done
install -D /usr/local/bin/tickscale "$2"
`

// testSource builds the target that a plain `docker compose up` builds, in a clone that has built nothing.
func testSource(t *testing.T, e engine) {
	goStandIn := harness.WriteFile(t, "go", fakeGo)
	programs := []string{goStandIn, harness.Root(t, "bin/image/root/usr/local/bin/tickscale")}
	for _, name := range []string{"bash", "sh", "env", "dirname", "rm", "mkdir", "chmod", "cp", "install"} {
		path, err := exec.LookPath(name)
		if err != nil {
			t.Fatal(err)
		}
		programs = append(programs, path)
	}
	e.imageOf(t, "golang:1.26", `COPY root/usr/local/bin/sh /bin/
COPY root/usr/local/bin/env /usr/bin/
COPY root/usr/local/bin/go /etc/ssl/certs/ca-certificates.crt
`, programs...)

	clone := t.TempDir()
	entries, err := os.ReadDir(harness.Root(t))
	if err != nil {
		t.Fatal(err)
	}
	for _, entry := range entries {
		if name := entry.Name(); name == ".dockerignore" || name != "bin" && name != "dist" && !strings.HasPrefix(name, ".") {
			harness.Run(t, harness.Command(nil, "cp", "-a", harness.Root(t, name), clone))
		}
	}
	harness.Run(t, e.docker("build", "-q", "-t", "from-source", "-f", filepath.Join(clone, "deploy/Dockerfile"), clone))
	if out := harness.Run(t, e.docker("run", "--rm", "--network", "none", "from-source", "tokens", "/tokens")); !strings.Contains(out, "/tokens") {
		t.Errorf("the image wrote no tokens to its own folder: %s", out)
	}
}
