//go:build e2e

package guards

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tickscale/tickscale/test/internal/harness"
)

// pressTab does what bash does for a tab at the end of the line in $1.
const pressTab = `
source /usr/share/bash-completion/bash_completion
source <(tickscale completion bash)
COMP_LINE=$1 COMP_POINT=${#1}
read -ra COMP_WORDS <<<"$1"
[[ $1 == *" " ]] && COMP_WORDS+=("")
COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
read -ra spec < <(complete -p tickscale)
"${spec[-2]}" 2>/dev/null
printf '%s\n' "${COMPREPLY[@]%% *}"
`

func TestCompletionInBash(t *testing.T) {
	path := []string{"PATH=" + filepath.Dir(harness.Binary(t)) + ":" + os.Getenv("PATH")}
	for line, want := range map[string][]string{
		"tickscale hea":              {"health"},
		"tickscale serve s":          {"scheduler", "simulator", "state-manager"},
		"tickscale up --dry":         {"--dry-run"},
		"tickscale status --output ": {"json", "text"},
	} {
		got := strings.Fields(harness.Run(t, harness.Command(path, "bash", "-c", pressTab, "bash", line)))
		if slices.Sort(got); !slices.Equal(got, want) {
			t.Errorf("%q completes to %q, want %q", line, got, want)
		}
	}
}
