package config

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"log/slog"
	"slices"

	"github.com/tickscale/tickscale/internal/config/tree"
)

// Launch is how a worker of one node type is started, with all that it inherits. It may hold secrets.
// Types share its slices, so none may be changed.
//
// Its JSON goes into the launch digest: a new field needs `omitempty`, or every running node would drift.
type Launch struct {
	// NodeConfig is the type's `node_config`, and never nil. Whole numbers are int64.
	NodeConfig     map[string]any `json:"node_config,omitempty"`
	NodeConfigJSON string         `json:"-"`
	// User is `auth.ssh_user`.
	User string `json:"user,omitempty"`
	// InitializationCommands run on the host; the others run in the container, if there is one.
	InitializationCommands []string `json:"initialization,omitempty"`
	SetupCommands          []string `json:"setup,omitempty"`
	StartCommands          []string `json:"start,omitempty"`
	// Docker is nil when workers run on the host.
	Docker *Docker `json:"docker,omitempty"`
	// Line is where the node type begins, and NodeConfigLines where each key of its `node_config` stands.
	Line            int            `json:"-"`
	NodeConfigLines map[string]int `json:"-"`
}

// Docker is the container that a worker runs in.
type Docker struct {
	Image         string   `json:"image"`
	ContainerName string   `json:"container_name"`
	RunOptions    []string `json:"run_options,omitempty"`
	PullBeforeRun bool     `json:"pull_before_run,omitempty"`
	DetectRuntime bool     `json:"detect_runtime,omitempty"`
	DetectShmSize bool     `json:"detect_shm_size,omitempty"`
	Podman        bool     `json:"podman,omitempty"`
}

// String keeps the settings out of messages.
func (Launch) String() string { return "(launch settings)" }

// LogValue keeps the settings out of logs.
func (l Launch) LogValue() slog.Value { return slog.StringValue(l.String()) }

var (
	authKeys       = []string{"ssh_user", "ssh_public_key", "ssh_private_key", "ssh_proxy_command"}
	typeDockerKeys = []string{"pull_before_run", "worker_image", "worker_run_options"}
	dockerKeys     = append([]string{
		"image", "container_name", "run_options", "head_image", "head_run_options",
		"disable_automatic_runtime_detection", "disable_shm_size_detection", "use_podman",
	}, typeDockerKeys...)
)

func (c *cluster) readSharedLaunch() {
	root := c.root
	root.get("auth").refuseUnknownKeys(authKeys)
	root.get("docker").refuseUnknownKeys(dockerKeys)
	readCommands(root.get("head_setup_commands"))
	common, setup := readCommands(root.get("setup_commands")), readCommands(root.get("worker_setup_commands"))
	// In the file on the head, `ray up` has already put the common commands first.
	if len(setup) < len(common) || !slices.Equal(setup[:len(common)], common) {
		setup = slices.Concat(common, setup)
	}
	c.launch = Launch{
		User:                   root.get("auth", "ssh_user").text(),
		InitializationCommands: readCommands(root.get("initialization_commands")),
		SetupCommands:          setup,
		StartCommands:          readCommands(root.get("worker_start_ray_commands")),
	}
	c.launch.User = cmp.Or(c.launch.User, c.user)
	if !root.get("worker_start_ray_commands").present() {
		c.launch.StartCommands = c.startCommands
	}
}

func readCommands(f field) []string {
	if f.is(tree.Null) {
		f.warnf("has nothing after it, which is read as an empty list here but crashes Ray: write []")
	}
	var commands []string
	for _, item := range f.items() {
		if item.is(tree.Map) {
			item.failf("a colon and a space make this a map: put the whole line in quotes")
		}
		commands = append(commands, item.text())
	}
	return commands
}

func (c *cluster) typeLaunch(nodeType field) *Launch {
	nodeConfig := nodeType.get("node_config")
	if c.ray && !c.optionalNodeConfig {
		nodeConfig.required("describe the machine, or write {}")
	}
	warnOfMisplacedSettings(nodeConfig)
	launch := c.launch
	launch.NodeConfig, launch.Line = nodeConfig.plainMap(), nodeType.line
	launch.NodeConfigLines = map[string]int{}
	for _, entry := range nodeConfig.entries() {
		launch.NodeConfigLines[entry.key] = entry.line
	}
	nodeConfig.warnOfMisspeltKeys(c.nodeConfigKeys)
	if own := nodeType.get("initialization_commands"); own.present() {
		launch.InitializationCommands = readCommands(own)
	}
	if own := nodeType.get("worker_setup_commands"); own.present() {
		launch.SetupCommands = readCommands(own)
	}
	launch.Docker = readDocker(c.root.get("docker"), nodeType.get("docker"))
	return &launch
}

// commonEC2Keys serve to catch misspellings offline. The aws provider checks every key.
var commonEC2Keys = []string{
	"InstanceType", "ImageId", "KeyName", "SubnetId", "SubnetIds", "SecurityGroups", "SecurityGroupIds", "IamInstanceProfile",
	"InstanceMarketOptions", "BlockDeviceMappings", "NetworkInterfaces", "TagSpecifications", "LaunchTemplate", "Placement",
	"CapacityReservationSpecification", "MetadataOptions", "UserData", "EbsOptimized",
}

func readDocker(shared, own field) *Docker {
	own.refuseUnknownKeys(typeDockerKeys)
	setting := func(key string) field {
		if f := own.get(key); f.present() {
			return f
		}
		return shared.get(key)
	}
	docker := &Docker{
		Image:         cmp.Or(setting("worker_image").text(), shared.get("image").text()),
		ContainerName: shared.get("container_name").text(),
		RunOptions:    slices.Concat(readCommands(shared.get("run_options")), readCommands(setting("worker_run_options"))),
		PullBeforeRun: setting("pull_before_run").boolean(true),
		DetectRuntime: !shared.get("disable_automatic_runtime_detection").boolean(false),
		DetectShmSize: !shared.get("disable_shm_size_detection").boolean(false),
		Podman:        shared.get("use_podman").boolean(false),
	}
	switch {
	case docker.ContainerName == "" && shared.get("image").written() == "":
		return nil
	case docker.ContainerName == "" || docker.Image == "":
		shared.failf("needs both an image and a container_name, or neither")
	}
	return docker
}

// addLaunch stores a type's launch settings and their digest. The digest covers all that makes one machine
// differ from another, and nothing else: no limit, price or time-out. pod is a KubeRay group's part of that.
func (r *reader) addLaunch(name string, launch *Launch, pod map[string]any) {
	const digestBytes = 12
	nodeType := r.file.Config.GetNodeTypes()[name]
	settings, err := json.Marshal(struct {
		Launch    *Launch            `json:"launch"`
		Resources map[string]float64 `json:"resources,omitempty"`
		Labels    map[string]string  `json:"labels,omitempty"`
		Pod       map[string]any     `json:"pod,omitempty"`
	}{launch, nodeType.GetResources(), nodeType.GetLabels(), pod})
	nodeConfig, configErr := json.Marshal(launch.NodeConfig)
	if err = cmp.Or(err, configErr); err != nil {
		r.fail(launch.Line, "the launch settings cannot be written as JSON: "+err.Error())
	}
	if r.launchBytes += len(settings); r.launchBytes > maxLaunchBytes {
		r.fail(launch.Line, "the launch settings of all node types together are larger than the limit of 64 MiB")
	}
	digest := sha256.Sum256(settings)
	nodeType.LaunchDigest = hex.EncodeToString(digest[:digestBytes])
	launch.NodeConfigJSON = string(nodeConfig)
	r.file.Launch[name] = launch
}
