// Package userdata writes the script with which an EC2 worker sets itself up and joins Ray.
//
// It does no I/O and does not import the AWS SDK. The same input gives the same bytes, as a repeated launch needs.
// Only commands and run options are code; every name, label and resource stays text. The result may hold secrets.
package userdata

import (
	"cmp"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/tickscale/tickscale/internal/config"
	"github.com/tickscale/tickscale/internal/policy"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

const (
	// maxBytes is EC2's limit, before encoding.
	maxBytes = 16 << 10
	// reservedBytes is for what is not known offline: the head's address and the resources that EC2 reports.
	reservedBytes = 512
	// offeringBytes is for an offering's labels.
	offeringBytes = 320

	defaultMetadataAddress = "http://169.254.169.254"
	defaultShutdownCommand = "shutdown -h now"
)

//go:embed steps.bash
var steps string

// forReaders matches the comments and the indentation of the steps, which would take room from the user's commands.
var forReaders = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?m)^\t*#.*\n|^\t+`) })

// Check returns a *config.Error if the file asks for something that user data cannot do.
func Check(file *config.File) error {
	if line, cause := obstacle(file); cause != "" {
		return file.Errorf(line, "%s, so the file needs the adapter, which takes a restart to change to", cause)
	}
	for _, name := range Launchable(file) {
		if _, err := BuildFor(file, name, Facts{}); err != nil {
			return err
		}
	}
	return nil
}

// Obstacle says why a file's workers must be set up over SSH, or is empty.
func Obstacle(file *config.File) string {
	_, cause := obstacle(file)
	return cause
}

func obstacle(file *config.File) (line int, cause string) {
	if file.SyncedFilesLine != 0 {
		return file.SyncedFilesLine, "file_mounts and cluster_synced_files need SSH"
	}
	for _, name := range Launchable(file) {
		data, _ := BuildFor(file, name, Facts{}) // Check reports the error
		size := len(data) + reservedBytes
		if file.Config.GetNodeTypes()[name].GetAccepts() != nil {
			size += offeringBytes
		}
		if size > maxBytes {
			return file.Launch[name].Line, fmt.Sprintf("node type %q needs %d bytes of user data, and EC2 allows 16 KB", name, size)
		}
	}
	return 0, ""
}

// Launchable returns, in order, the node types that may have workers.
func Launchable(file *config.File) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(file.Launch)), func(name string) bool { return policy.MaxWorkers(file.Config, name) == 0 })
}

// IsSpot says whether a node type asks for spot instances.
func IsSpot(launch *config.Launch) bool {
	market, _ := launch.NodeConfig["InstanceMarketOptions"].(map[string]any)
	return market["MarketType"] == "spot"
}

// Facts are what a script needs to know beside the file.
type Facts struct {
	HeadIP string
	// Offering names the one that is bought, if the type has offerings.
	Offering string
	// A worker in a capacity block drains at DrainAt, with ReclaimAt as the deadline. Both are zero for any other.
	DrainAt, ReclaimAt time.Time
}

// Build is BuildFor a launch of which only the head's address is known.
func Build(file *config.File, typeName, headIP string) ([]byte, error) {
	return BuildFor(file, typeName, Facts{HeadIP: headIP})
}

// BuildFor returns the user data, not yet encoded, for the workers of one of the file's node types.
func BuildFor(file *config.File, typeName string, facts Facts) ([]byte, error) {
	launch := file.Launch[typeName]
	offering := policy.Offering{Type: typeName, Name: facts.Offering}
	instanceType, _ := launch.NodeConfig["InstanceType"].(string)
	mayBeSpot := IsSpot(launch) || launch.NodeConfig["LaunchTemplate"] != nil // which may name the market
	if listing := offering.Listing(file.Config); listing != nil {
		instanceType, mayBeSpot = listing.GetInstanceType(), policy.IsSpot(listing)
	}
	variables, err := startVariables(typeName, instanceType, offering.Spec(file.Config))
	if err != nil {
		return nil, err
	}
	var s script
	s.WriteString("#!/bin/bash\n# tickscale wrote this script. It sets up a Ray worker.\n")
	s.text("user", launch.User)
	s.text("head_ip", facts.HeadIP)
	s.text("metadata_address", strings.TrimRight(cmp.Or(file.Provider.Text("metadata_address"), defaultMetadataAddress), "/"))
	s.text("shutdown_command", cmp.Or(file.Provider.Text("shutdown_command"), defaultShutdownCommand))
	s.flag("spot", mayBeSpot)
	if !facts.DrainAt.IsZero() {
		fmt.Fprintf(&s, "block=(%d %d)\n", facts.DrainAt.Unix(), facts.ReclaimAt.Unix())
	}
	s.container(launch.Docker)
	s.list("initialization", launch.InitializationCommands)
	s.list("setup", launch.SetupCommands)
	s.list("start", launch.StartCommands)
	s.list("start_variables", variables)
	s.WriteString("\n" + forReaders().ReplaceAllString(steps, ""))
	if strings.ContainsRune(s.String(), 0) {
		return nil, file.Errorf(launch.Line, "node type %q has a NUL character in a name or a command, which a shell cannot hold", typeName)
	}
	if own, _ := launch.NodeConfig["UserData"].(string); own != "" {
		return combine(own, s.String()), nil
	}
	return []byte(s.String()), nil
}

func startVariables(typeName, instanceType string, nodeType *apiv1.NodeType) ([]string, error) {
	variables := []string{"RAY_NODE_TYPE_NAME=" + typeName, "RAY_CLOUD_INSTANCE_TYPE_NAME=" + instanceType}
	resources, resourcesErr := json.Marshal(nodeType.GetResources())
	labels, labelsErr := json.Marshal(nodeType.GetLabels())
	if len(nodeType.GetResources()) > 0 {
		variables = append(variables, "RAY_OVERRIDE_RESOURCES="+string(resources))
	}
	if len(nodeType.GetLabels()) > 0 {
		variables = append(variables, "RAY_OVERRIDE_LABELS="+string(labels))
	}
	return variables, cmp.Or(resourcesErr, labelsErr)
}

// script is a list of assignments in Bash.
type script struct{ strings.Builder }

func (s *script) text(name, value string) { s.WriteString(name + "=" + quote(value) + "\n") }

func (s *script) flag(name string, value bool) {
	s.WriteString(name + "=" + strconv.FormatBool(value) + "\n")
}

func (s *script) list(name string, values []string) {
	s.WriteString(name + "=(\n")
	for _, value := range values {
		s.WriteString("\t" + quote(value) + "\n")
	}
	s.WriteString(")\n")
}

func (s *script) container(docker *config.Docker) {
	if docker == nil {
		s.text("container", "")
		return
	}
	engine, options := "docker", strings.Join(docker.RunOptions, " ")
	if docker.Podman {
		engine = "podman"
	}
	s.text("container", docker.ContainerName)
	s.text("engine", engine)
	s.text("image", docker.Image)
	s.text("run_options", options)
	s.flag("pull", docker.PullBeforeRun)
	s.flag("detect_runtime", docker.DetectRuntime)
	s.flag("detect_shm", docker.DetectShmSize && !strings.Contains(options, "--shm-size"))
}

func quote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }

// combine keeps a node type's own user data, as the first part of a message that cloud-init takes apart.
// cloud-init runs scripts in the order of their names, so ours has one that comes last.
func combine(own, ours string) []byte {
	// `ray up` copies a launch template's user data in its encoded form.
	if decoded, err := base64.StdEncoding.DecodeString(own); err == nil && (strings.HasPrefix(string(decoded), "#") || isMIME(string(decoded))) {
		own = string(decoded)
	}
	const plain = "Content-Type: text/plain; charset=utf-8\n" // which has cloud-init go by the first line
	switch {
	case isMIME(own):
	case strings.ContainsFunc(own, func(r rune) bool { return r > unicode.MaxASCII }):
		// cloud-init drops or garbles a part with such a character in the clear. Encoding the others would waste room.
		own = plain + "Content-Transfer-Encoding: base64\n\n" + base64.StdEncoding.EncodeToString([]byte(own))
	default:
		own = plain + "\n" + own
	}
	digest := sha256.Sum256([]byte(own + ours))
	return fmt.Appendf(nil, `Content-Type: multipart/mixed; boundary="%[1]x"
MIME-Version: 1.0

--%[1]x
%[2]s
--%[1]x
Content-Type: text/x-shellscript; charset=utf-8
Content-Transfer-Encoding: base64
Content-Disposition: attachment; filename="zz-tickscale.sh"

%[3]s
--%[1]x--
`, digest[:16], own, base64.StdEncoding.EncodeToString([]byte(ours)))
}

func isMIME(data string) bool {
	start := strings.ToLower(data[:min(len(data), 16)])
	return strings.HasPrefix(start, "content-type:") || strings.HasPrefix(start, "mime-version:")
}
