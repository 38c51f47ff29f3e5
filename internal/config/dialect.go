package config

import apiv1 "github.com/tickscale/tickscale/pkg/api/v1"

// dialect is how a cluster config is read for one `provider.type`: its defaults, and the checks that apply.
type dialect struct {
	// ray is set for Ray's own providers, whose files `ray up` must be able to read as well.
	ray bool
	// needsHead is set where there is always a head, so that a file without `head_node_type` is incomplete.
	needsHead bool
	// maxWorkers is the default cap. With 0 there is none.
	maxWorkers int64
	// head is the default `head_node_type`.
	head string
	// types is the default `available_node_types`, as JSON.
	types string
	// user and startCommands are the defaults of `auth.ssh_user` and `worker_start_ray_commands`.
	user          string
	startCommands []string

	// liveTypes is set where the cluster's name and node types come from a live object, whose workers are Pods.
	liveTypes bool
	// catalog names the service that fills in resources and prices, so that a type need not have them.
	catalog string
	// listsOfferings is set where the provider can expand a type into offerings.
	listsOfferings bool
	// emptyResources is set where a type without resources is usual.
	emptyResources bool
	// wholeBuiltIns is set where `ray start` gets the resources, since it takes only whole numbers for its own.
	wholeBuiltIns bool
	// optionalNodeConfig is set for one of Ray's providers whose types need no `node_config`.
	optionalNodeConfig bool
	// nodeConfigKeys are the common keys of `node_config`, by which misspellings are caught offline.
	nodeConfigKeys []string

	// readOwnKeys reads the provider's own keys of the `provider` section. It may be nil.
	readOwnKeys func(*Provider, field)
	// readNodeConfig adds what a `node_config` implies of its type. It may be nil.
	readNodeConfig func(nodeType *apiv1.NodeType, nodeConfig field)
}

const defaultHead = "ray.head.default"

// dialects gives the defaults of Ray 2.54, as far as they decide which machines there are.
func dialects() map[string]dialect {
	plainRay := dialect{ray: true, needsHead: true, head: defaultHead}
	return map[string]dialect{
		ProviderProcess: {needsHead: true, head: defaultHead, wholeBuiltIns: true},
		ProviderRemote:  {listsOfferings: true, readOwnKeys: readRemoteSection},
		ProviderKubeRay: {liveTypes: true, readOwnKeys: readKubeRaySection},
		ProviderAWS: {
			ray: true, needsHead: true, maxWorkers: 2, head: defaultHead, types: `{
			"ray.head.default": {"node_config": {"InstanceType": "m5.large"}},
			"ray.worker.default": {"node_config": {"InstanceType": "m5.large", "InstanceMarketOptions": {"MarketType": "spot"}}}}`,
			user:          "ubuntu",
			startCommands: []string{"ulimit -n 65536; ray start --address=$RAY_HEAD_IP:6379 --object-manager-port=8076"},
			catalog:       "EC2", listsOfferings: true, emptyResources: true, nodeConfigKeys: commonEC2Keys, readOwnKeys: readAWSSection,
		},
		"gcp": {
			ray: true, needsHead: true, maxWorkers: 2, head: "ray_head_default", types: `{
			"ray_head_default": {"resources": {"CPU": 2}, "node_config": {}},
			"ray_worker_small": {"resources": {"CPU": 2}, "node_config": {}}}`,
			readNodeConfig: readGCPSlice,
		},
		"azure": {
			ray: true, needsHead: true, maxWorkers: 2, head: defaultHead, types: `{
			"ray.head.default": {"resources": {"CPU": 2}, "node_config": {}},
			"ray.worker.default": {"resources": {"CPU": 2}, "node_config": {}}}`,
		},
		"vsphere": {
			ray: true, needsHead: true, maxWorkers: 5, head: defaultHead, types: `{
			"ray.head.default": {"resources": {}, "node_config": {}},
			"worker": {"resources": {}, "node_config": {}, "min_workers": 1, "max_workers": 3},
			"worker_2": {"resources": {}, "node_config": {}, "min_workers": 1, "max_workers": 2}}`,
			optionalNodeConfig: true,
		},
		"aliyun":                {ray: true, needsHead: true, maxWorkers: 2, head: defaultHead},
		providerLocal:           {ray: true, needsHead: true, head: defaultHead, emptyResources: true},
		providerExternal:        plainRay,
		"spark":                 plainRay,
		"readonly":              plainRay,
		"fake_multinode":        plainRay,
		"fake_multinode_docker": plainRay,
	}
}
