package userdata

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"net/mail"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tickscale/tickscale/internal/config"
)

type object = map[string]any

// cluster has one worker type. Its metadata address and shutdown command are only ever the stubs of run.
func cluster(t *testing.T, typeName string, nodeType, topLevel object) *config.File {
	t.Helper()
	if nodeType["node_config"] == nil {
		nodeType["node_config"] = object{"InstanceType": "m5.large"}
	}
	topLevel["cluster_name"], topLevel["head_node_type"] = "c", "head"
	topLevel["provider"] = object{"type": "aws", "metadata_address": "stub:", "shutdown_command": "echo shut down >>~/log"}
	topLevel["available_node_types"] = object{"head": object{"node_config": object{}}, typeName: nodeType}
	text, err := json.MarshalIndent(topLevel, "", " ")
	if err != nil {
		t.Fatal(err)
	}
	file, err := config.Parse("c.json", text)
	if err != nil {
		t.Fatal(err)
	}
	return file
}

// run runs a type's script with stubs for the programs that it calls, and returns what was logged and printed.
func run(t *testing.T, file *config.File, typeName string) (log, output string) {
	t.Helper()
	return runWith(t, file, typeName, Facts{HeadIP: "10.0.0.1"})
}

func runWith(t *testing.T, file *config.File, typeName string, facts Facts) (log, output string) {
	t.Helper()
	script, err := BuildFor(file, typeName, facts)
	if err != nil {
		t.Fatal(err)
	}
	home := t.TempDir()
	script = bytes.ReplaceAll(script, []byte(" /etc/"), []byte(" ~/etc-"))
	for name, content := range map[string]string{
		"user-data":  string(script),
		"log":        "",
		".bashrc":    `PATH=~:$PATH`,
		"curl":       "#!/bin/sh\necho i-1",
		"runuser":    "#!/bin/sh\nUSER=$2 exec bash -c \"$6\"",
		"nvidia-smi": "#!/bin/sh",
		"docker": `#!/bin/sh
			case $1 in
			info) echo nvidia-container-runtime ;;
			exec) echo "exec $2" >>~/log; shift 2; exec "$@" ;;
			*) printf '[%s]' "$@" >>~/log; echo >>~/log ;;
			esac`,
	} {
		if err := os.WriteFile(filepath.Join(home, name), []byte(content+"\n"), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	// Like cloud-init, this ends when the script has. Its output stays open until all that it began has ended too.
	cmd := exec.Command("bash", "-c", "bash user-data; touch boot-finished")
	cmd.Dir, cmd.Env = home, []string{"HOME=" + home, "PATH=" + home + ":" + os.Getenv("PATH")}
	printed, err := cmd.CombinedOutput()
	if _, exited := errors.AsType[*exec.ExitError](err); err != nil && !exited {
		t.Fatal(err)
	}
	logged, err := os.ReadFile(filepath.Join(home, "log"))
	if err != nil {
		t.Fatal(err)
	}
	return strings.TrimSpace(string(logged)), string(printed)
}

func TestCommandsRunInOrderWithRaysVariables(t *testing.T) {
	const variables = ` $USER $RAY_HEAD_IP $RAY_CLOUD_INSTANCE_ID $RAY_NODE_TYPE_NAME $RAY_CLOUD_INSTANCE_TYPE_NAME $RAY_OVERRIDE_RESOURCES >>~/log`
	log, _ := run(t, cluster(t, "w", object{"resources": object{"CPU": 2, "memory": 12025908428}}, object{
		"initialization_commands":   []string{"echo initialize" + variables},
		"setup_commands":            []string{"", "exit 0 # a comment", "echo set up" + variables},
		"worker_start_ray_commands": []string{"echo start" + variables},
	}), "w")
	want := `initialize ubuntu 10.0.0.1
set up ubuntu 10.0.0.1
start ubuntu 10.0.0.1 i-1 w m5.large {"CPU":2,"memory":12025908428}`
	if log != want {
		t.Errorf("the log is\n%s\nwant\n%s", log, want)
	}
}

func TestNamesStayText(t *testing.T) {
	const name = "a'b\"c $(echo d) `echo e` $HOME \\ ; ! * é\nf"
	quoted, _ := json.Marshal(name)
	for _, docker := range []object{{}, {"image": "i", "container_name": "c", "disable_shm_size_detection": true}} {
		log, _ := run(t, cluster(t, name, object{"resources": object{name: 1}, "labels": object{"k": name}}, object{
			"auth": object{"ssh_user": name}, "docker": docker,
			"worker_start_ray_commands": []string{`printf '%s|' "$USER" "$RAY_NODE_TYPE_NAME" "$RAY_OVERRIDE_RESOURCES" "$RAY_OVERRIDE_LABELS" >~/log`},
		}), name)
		if want := fmt.Sprintf(`%s|%[1]s|{%s:1}|{"k":%[2]s}|`, name, quoted); log != want {
			t.Errorf("got  %q\nwant %q", log, want)
		}
	}
}

func TestDocker(t *testing.T) {
	log, _ := run(t, cluster(t, "w", object{}, object{
		"docker":                    object{"image": "ray $1", "container_name": "a;b", "run_options": []string{"--ulimit nofile=1", "--shm-size=1g"}},
		"initialization_commands":   []string{"echo initialize >>~/log"},
		"setup_commands":            []string{"echo set up >>~/log"},
		"worker_start_ray_commands": []string{"echo start >>~/log"},
	}), "w")
	want := `initialize
[pull][ray $1]
[run][--rm][-dit][--name][a;b][-e][LC_ALL=C.UTF-8][-e][LANG=C.UTF-8][--ulimit][nofile=1][--shm-size=1g][--runtime=nvidia][--net=host][ray $1][bash]
exec a;b
set up
exec a;b
start`
	if log != want {
		t.Errorf("the log is\n%s\nwant\n%s", log, want)
	}
}

func TestAFailedCommandShutsTheMachineDown(t *testing.T) {
	log, output := run(t, cluster(t, "w", object{}, object{
		"setup_commands": []string{"true", "false hunter2"}, "worker_start_ray_commands": []string{"echo start >>~/log"},
	}), "w")
	if log != "shut down" || !strings.Contains(output, "setup command 2 failed") || strings.Contains(output, "hunter2") {
		t.Errorf("the log is %q, and the output %q", log, output)
	}
}

func TestATypesOwnUserDataIsKept(t *testing.T) {
	const own = "#cloud-config\nruncmd: [a]"
	plain, _ := BuildFor(cluster(t, "w", object{}, object{}), "w", Facts{})
	for _, written := range []string{own, base64.StdEncoding.EncodeToString([]byte(own))} {
		data, _ := BuildFor(cluster(t, "w", object{"node_config": object{"InstanceType": "m5.large", "UserData": written}}, object{}), "w", Facts{})
		message, err := mail.ReadMessage(bytes.NewReader(data))
		if err != nil {
			t.Fatal(err)
		}
		_, parameters, _ := mime.ParseMediaType(message.Header.Get("Content-Type"))
		parts := multipart.NewReader(message.Body, parameters["boundary"])
		for _, want := range []string{own, base64.StdEncoding.EncodeToString(plain)} {
			part, err := parts.NextPart()
			if err != nil {
				t.Fatal(err)
			}
			if got, _ := io.ReadAll(part); string(got) != want {
				t.Errorf("a part is %.60q, want %.60q", got, want)
			}
		}
	}
}

func TestCheck(t *testing.T) {
	for _, tc := range []struct {
		topLevel object
		cause    string
	}{
		{object{"file_mounts": object{}, "cluster_synced_files": []string{}, "setup_commands": []string{strings.Repeat("x", 11_000)}}, ""},
		{object{"head_setup_commands": []string{strings.Repeat("x", 17_000)}}, ""},
		{object{"file_mounts": object{"/a": "b"}}, "need SSH"},
		{object{"cluster_synced_files": []string{"/a"}}, "need SSH"},
		{object{"setup_commands": []string{strings.Repeat("x", 13_000)}}, "16 KB"},
		{object{"setup_commands": []string{"a\x00"}}, "NUL"},
	} {
		err := Check(cluster(t, "w", object{}, tc.topLevel))
		refusal, refused := errors.AsType[*config.Error](err)
		if tc.cause == "" && err != nil || tc.cause != "" && (!refused || refusal.Line == 0 || !strings.Contains(refusal.Message, tc.cause)) {
			t.Errorf("error = %v, want %q", err, tc.cause)
		}
	}
}

func TestOwnUserDataThatIsNotASCIIIsEncoded(t *testing.T) {
	const own = "#!/bin/sh\necho é –\n"
	data, _ := BuildFor(cluster(t, "w", object{"node_config": object{"InstanceType": "m5.large", "UserData": own}}, object{}), "w", Facts{})
	want := "Content-Transfer-Encoding: base64\n\n" + base64.StdEncoding.EncodeToString([]byte(own)) + "\n"
	if !bytes.Contains(data, []byte(want)) || bytes.ContainsFunc(data, func(r rune) bool { return r > 127 }) {
		t.Errorf("the user data begins\n%.400s", data)
	}
}

func TestCommandsGetTheSystemsVariablesAsOverSSH(t *testing.T) {
	log, _ := run(t, cluster(t, "w", object{}, object{
		"initialization_commands": []string{
			`printf '%s\n' '# A=commented' 'B="http://proxy:3128"' "export C='two words'" 'not a variable' >~/etc-environment`,
			`printf %s 'D=$HOME;$(false)' >>~/etc-environment`,
		},
		"worker_start_ray_commands": []string{`echo "$A|$B|$C|$D" >~/log`},
	}), "w")
	if want := "|http://proxy:3128|two words|$HOME;$(false)"; log != want {
		t.Errorf("got %q, want %q", log, want)
	}
}

func TestACommandMayWaitForCloudInit(t *testing.T) {
	log, _ := run(t, cluster(t, "w", object{}, object{
		"initialization_commands": []string{`timeout 60 sh -c 'until test -e ~/boot-finished; do sleep 0.1; done'`},
		// A shell cannot trap a signal that it began by ignoring, and nor does Python, which cancels tasks with this one.
		"worker_start_ray_commands": []string{`sh -c 'trap "echo interrupted >~/log" INT; kill -INT $$; sleep 0'`},
	}), "w")
	if log != "interrupted" {
		t.Errorf("the log is %q", log)
	}
}

func TestACommandForTheEngineRunsOnTheHost(t *testing.T) {
	log, _ := run(t, cluster(t, "w", object{}, object{
		"docker":                    object{"image": "i", "container_name": "c", "pull_before_run": false},
		"setup_commands":            []string{"docker cp a c:/b"},
		"worker_start_ray_commands": []string{"echo docker >>~/log"},
	}), "w")
	if _, commands, _ := strings.Cut(log, "\n"); commands != "[cp][a][c:/b]\nexec c\ndocker" {
		t.Errorf("the log is\n%s", log)
	}
}

func TestAWorkerDrainsBeforeItsCapacityBlockEnds(t *testing.T) {
	// In a container, whose stub only logs the command that would drain. Its template must not make it wait for a spot notice.
	file := cluster(t, "w", object{"node_config": object{"LaunchTemplate": object{"LaunchTemplateName": "t"}}}, object{
		"docker":                    object{"image": "i", "container_name": "c"},
		"initialization_commands":   []string{`printf '%s\n' '#!/bin/sh' 'echo "$(date +%s) $*" | tr -d "\n" >>~/log; echo >>~/log' >~/docker`},
		"worker_start_ray_commands": []string{},
	})
	facts := Facts{DrainAt: time.Now().Add(2 * time.Second), ReclaimAt: time.Unix(4_000_000_000, 0)}
	log, _ := runWith(t, file, "w", facts)
	last := log[strings.LastIndex(log, "\n")+1:]
	var at int64
	if _, err := fmt.Sscan(last, &at); err != nil || at < facts.DrainAt.Unix() || !strings.Contains(last, "drain 4000000000") {
		t.Errorf("the drain is due at %d, and the last command was %s", facts.DrainAt.Unix(), last)
	}
}
