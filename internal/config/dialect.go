package config

// dialect is what a provider takes for granted in a cluster config.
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
}

const defaultHead = "ray.head.default"

// dialects gives the defaults of Ray 2.54, as far as they decide which machines there are.
func dialects() map[string]dialect {
	plainRay := dialect{ray: true, needsHead: true, head: defaultHead}
	withDefaults := func(maxWorkers int64, head, types string) dialect {
		return dialect{ray: true, needsHead: true, maxWorkers: maxWorkers, head: head, types: types}
	}
	return map[string]dialect{
		ProviderProcess: {needsHead: true, head: defaultHead},
		ProviderRemote:  {},
		ProviderKubeRay: {},
		ProviderAWS: withDefaults(2, defaultHead, `{
			"ray.head.default": {"node_config": {"InstanceType": "m5.large"}},
			"ray.worker.default": {"node_config": {"InstanceType": "m5.large", "InstanceMarketOptions": {"MarketType": "spot"}}}}`),
		providerGCP: withDefaults(2, "ray_head_default", `{
			"ray_head_default": {"resources": {"CPU": 2}, "node_config": {}},
			"ray_worker_small": {"resources": {"CPU": 2}, "node_config": {}}}`),
		"azure": withDefaults(2, defaultHead, `{
			"ray.head.default": {"resources": {"CPU": 2}, "node_config": {}},
			"ray.worker.default": {"resources": {"CPU": 2}, "node_config": {}}}`),
		"vsphere": withDefaults(5, defaultHead, `{
			"ray.head.default": {"resources": {}, "node_config": {}},
			"worker": {"resources": {}, "node_config": {}, "min_workers": 1, "max_workers": 3},
			"worker_2": {"resources": {}, "node_config": {}, "min_workers": 1, "max_workers": 2}}`),
		"aliyun":                withDefaults(2, defaultHead, ""),
		providerLocal:           plainRay,
		providerExternal:        plainRay,
		"spark":                 plainRay,
		"readonly":              plainRay,
		"fake_multinode":        plainRay,
		"fake_multinode_docker": plainRay,
	}
}
