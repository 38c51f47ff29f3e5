package cli

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

func execute(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	return run(ctx, "", args, stdout, stderr)
}

func TestTheLinkedVersionIsShown(t *testing.T) {
	for _, arg := range []string{"version", "--version"} {
		var out strings.Builder
		status := run(t.Context(), "v9.8.7", []string{arg}, &out, &out)
		if status != exitDone || !strings.Contains(out.String(), "v9.8.7") {
			t.Errorf("%s: status %d, %q", arg, status, &out)
		}
	}
}

// commandLine runs the words of a line, in which DIR stands for a folder of the test's.
func commandLine(t *testing.T, dir, line string) (status int, stdout, stderr string) {
	var out, errOut strings.Builder
	status = execute(t.Context(), strings.Fields(strings.ReplaceAll(line, "DIR", dir)), &out, &errOut)
	return status, out.String(), errOut.String()
}

func allCommands(cmd *cobra.Command) (commands []*cobra.Command) {
	for _, sub := range cmd.Commands() {
		if !sub.Hidden {
			commands = append(append(commands, sub), allCommands(sub)...)
		}
	}
	return commands
}

func TestBadFlagsAndFilesExitWithTwoAndLeaveNothing(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	files := map[string]string{
		"good.yaml":   "provider: {type: remote, address: '127.0.0.1:1'}\navailable_node_types: {a: {resources: {CPU: 1}, max_workers: 1}}",
		"broken.yaml": "provider: {type: remote, address: '127.0.0.1:1'}\nmax_workers: many\navailable_node_types: {a: {resources: {CPU: 1}}}",
		"access":      "\nread token:short",
	}
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for line, want := range map[string]string{
		"stauts":                          "Did you mean this?\n  status",
		"version extra":                   `unknown command "extra"`,
		"check":                           "check needs a FILE",
		"tokens a b":                      `tokens takes one DIR, but also got "b"`,
		"version --colour":                "unknown flag: --colour",
		"version --output yaml":           "must be one of text, json",
		"serve":                           "serve needs one of",
		"serve planner --listen :1":       `not "planner"`,
		"completion tcsh":                 `not "tcsh"`,
		"help nothing":                    `"nothing"`,
		"serve ray-bridge":                "--ray is missing",
		"serve scheduler --address there": `"there" is not HOST:PORT`,
		"serve state-manager --data-dir=": "give --data-dir or --etcd",
		"health --ready --service x":      "[ready service]",
		"health --token-file DIR/none":    "no such file",
		"up":                              "--config",
		"up --config DIR/none.yaml":       "none.yaml",
		"up --config DIR/broken.yaml":     "broken.yaml:2",
		"up --config DIR/good.yaml --listen 0.0.0.0:0":       "--listen: 0.0.0.0:0 is not a loopback address",
		"up --config DIR/good.yaml --http :0":                "--http: :0 is not a loopback address",
		"up --config DIR/good.yaml --listen 7420":            "not HOST:PORT",
		"up --config DIR/good.yaml --access-file DIR/access": "access:2: a token must be",
		"up --config DIR/good.yaml --client-ca DIR/access":   "needs --server-cert",
		"up --config DIR/good.yaml --data-dir DIR/access":    "not a folder",
		"serve simulator --scenario DIR/good.yaml":           "good.yaml",
	} {
		if status, stdout, stderr := commandLine(t, dir, line); status != exitBadInput || stdout != "" || !strings.Contains(stderr, want) {
			t.Errorf("%s: status %d, output %q, error %q; want 2 and %q", line, status, stdout, stderr, want)
		}
	}
	if left, _ := os.ReadDir(dir); len(left) != len(files) {
		t.Errorf("the folder now holds %v", left)
	}
}

func TestFailuresExitWithOne(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	address := taken.Addr().String()
	if status, _, stderr := commandLine(t, "", "serve state-manager --dry-run --listen "+address); status != exitFailed || !strings.Contains(stderr, "in use") {
		t.Errorf("a port in use: status %d, %q", status, stderr)
	}
	if status, _, stderr := commandLine(t, "", "health --timeout 50ms --address "+address); status != exitFailed || strings.Contains(stderr, "rpc error") {
		t.Errorf("a server that does not answer: status %d, %q", status, stderr)
	}
	taken.Close()
}

func TestTheHTTPPortAsAddressIsPointedOut(t *testing.T) {
	page := httptest.NewServer(http.NotFoundHandler())
	defer page.Close()
	if status, _, stderr := commandLine(t, "", "status --address "+page.Listener.Addr().String()); status != exitFailed || !strings.Contains(stderr, "not its --http") {
		t.Errorf("status %d, %q", status, stderr)
	}
}

func TestErrorsCarryNoTerminalEscapes(t *testing.T) {
	if _, _, stderr := commandLine(t, "", "health --token-file \x1b[2Jmissing"); strings.Contains(stderr, "\x1b") || !strings.Contains(stderr, "missing") {
		t.Errorf("error: %q", stderr)
	}
}

func TestVariablesStandInForFlags(t *testing.T) {
	t.Setenv("TICKSCALE_OUTPUT", "json")
	t.Setenv("TICKSCALE_HELP", "true")
	if _, stdout, _ := commandLine(t, "", "version"); !strings.HasPrefix(stdout, "{") {
		t.Errorf("the variable was ignored: %q", stdout)
	}
	if _, stdout, _ := commandLine(t, "", "version --output text"); !strings.HasPrefix(stdout, "tickscale ") {
		t.Errorf("the flag must win: %q", stdout)
	}
	t.Setenv("TICKSCALE_TOKEN", "from-the-variable")
	if _, _, stderr := commandLine(t, t.TempDir(), "health --token-file DIR/none"); !strings.Contains(stderr, "no such file") {
		t.Errorf("a flag must also win over the variable of a flag that it excludes: %q", stderr)
	}
	t.Setenv("TICKSCALE_TIMEOUT", "soon")
	if status, _, stderr := commandLine(t, "", "health"); status != exitBadInput || !strings.Contains(stderr, "TICKSCALE_TIMEOUT") {
		t.Errorf("a bad variable: status %d, %q", status, stderr)
	}
}

func TestEveryCommandHasHelpWithoutSecrets(t *testing.T) {
	t.Setenv("TICKSCALE_TOKEN", "s3cret")
	for _, cmd := range allCommands(newRootCommand("")) {
		line := strings.TrimPrefix(cmd.CommandPath(), "tickscale ") + " --help"
		if status, stdout, _ := commandLine(t, "", line); status != exitDone || cmd.Short == "" || !strings.Contains(stdout, "Usage:") || strings.Contains(stdout, "s3cret") {
			t.Errorf("%s: status %d:\n%s", line, status, stdout)
		}
	}
}

func TestCompletionScriptsParse(t *testing.T) {
	for _, shell := range []string{"bash", "zsh", "fish", "powershell"} {
		status, script, _ := commandLine(t, "", "completion "+shell)
		if status != exitDone || !strings.Contains(script, cobra.ShellCompRequestCmd) {
			t.Errorf("%s: status %d", shell, status)
		}
		if shell == "bash" {
			check := exec.Command("bash", "-n")
			check.Stdin = strings.NewReader(script)
			if out, err := check.CombinedOutput(); err != nil {
				t.Errorf("bash: %v\n%s", err, out)
			}
		}
	}
}
