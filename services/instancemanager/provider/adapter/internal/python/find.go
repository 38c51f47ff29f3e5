package python

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// hasRay does not import Ray, which takes seconds.
const hasRay = `import importlib.util, sys; sys.path.pop(0); sys.exit(importlib.util.find_spec("ray") is None)`

// Find returns the Python that has Ray: the chosen one, or else that of Ray's command, or else one on the PATH.
func Find(ctx context.Context, chosen, rayExecutable string) (string, error) {
	candidates := []string{chosen}
	if chosen == "" {
		candidates = append(interpretersOf(rayExecutable), "python3", "python")
	}
	var tried []string
	for _, candidate := range candidates {
		path, err := exec.LookPath(candidate)
		if err != nil || slices.Contains(tried, path) {
			continue
		}
		probeCtx, cancel := context.WithTimeout(ctx, time.Minute)
		err = exec.CommandContext(probeCtx, path, "-c", hasRay).Run()
		cancel()
		if err == nil {
			return path, nil
		}
		tried = append(tried, path)
	}
	found := "no Python was found"
	if len(tried) > 0 {
		found = "it is not installed for " + strings.Join(tried, " or ")
	}
	return "", fmt.Errorf("this config needs Ray's own provider, and so Ray, but %s: run tickscale on the head, "+
		"in the environment that has `ray`, or give --ray-python", found)
}

// interpretersOf returns what a script's first line names, and the Pythons beside it.
func interpretersOf(command string) (paths []string) {
	script, err := exec.LookPath(command)
	if err != nil {
		return nil
	}
	if file, err := os.Open(script); err == nil {
		defer file.Close()
		line, _ := bufio.NewReader(io.LimitReader(file, 4096)).ReadString('\n')
		interpreter, isScript := strings.CutPrefix(line, "#!")
		if words := strings.Fields(interpreter); isScript && len(words) > 0 && strings.HasPrefix(filepath.Base(words[0]), "python") {
			paths = append(paths, words[0])
		}
	}
	return append(paths, filepath.Join(filepath.Dir(script), "python3"), filepath.Join(filepath.Dir(script), "python"))
}
