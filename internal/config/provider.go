package config

import (
	"log/slog"
	"maps"
	"slices"

	"github.com/tickscale/tickscale/internal/dialer/hostport"
)

// The providers that tickscale has.
const (
	ProviderProcess = "process"
	ProviderRemote  = "remote"
	ProviderKubeRay = "kuberay"
	ProviderAWS     = "aws"
)

// Ray's providers whose files are rewritten as Ray rewrites them.
const (
	providerLocal    = "local"
	providerExternal = "external"
)

// Provider is the file's `provider` section.
type Provider struct {
	// Type is empty in a file that is only good for planning.
	Type string
	// OfRay is set for a type that Ray has a provider for.
	OfRay bool
	// Address is where a `remote` provider listens.
	Address string
	// Namespace is a RayCluster's, if the file names one.
	Namespace string
	// Catalog names the service that knows the resources and prices that the file leaves out, if there is one.
	Catalog string
	// ListsOfferings is set where a node type may have offerings.
	ListsOfferings bool
	// HasPods is set where workers are Pods, so that File.UnschedulableWait applies.
	HasPods bool
	// Settings is the whole section, which may hold credentials. Whole numbers are int64.
	Settings map[string]any
	Line     int
}

// String keeps the settings out of messages.
func (p Provider) String() string { return p.Type }

// LogValue keeps the settings out of logs.
func (p Provider) LogValue() slog.Value { return slog.StringValue(p.Type) }

// Text returns a setting that is text, or "".
func (p Provider) Text(key string) string {
	text, _ := p.Settings[key].(string)
	return text
}

func (r *reader) readProvider(section field) dialect {
	provider := &r.file.Provider
	provider.Settings, provider.Line = section.plainMap(), section.line
	if !section.present() {
		return dialect{}
	}
	kind := section.get("type").required("name a provider, such as process, kuberay, aws or remote")
	provider.Type, provider.Line = kind.text(), kind.line
	d, known := dialects()[provider.Type]
	if provider.Type == "kubernetes" {
		kind.failf("Ray no longer has the kubernetes provider: use KubeRay, and give tickscale the RayCluster")
	} else if !known {
		kind.failf("unknown provider %s%s", quote(provider.Type), suggestion(provider.Type, slices.Sorted(maps.Keys(dialects()))))
	}
	section.warnOfMisspeltKeys(providerKeys)
	warnOfMisplacedSettings(section)
	provider.OfRay, provider.Catalog, provider.HasPods, provider.ListsOfferings = d.ray, d.catalog, d.liveTypes, d.listsOfferings
	if d.readOwnKeys != nil {
		d.readOwnKeys(provider, section)
	}
	return d
}

func readRemoteSection(provider *Provider, section field) {
	provider.Address = readAddress(section.get("address").required("give the HOST:PORT of the Provider API"))
}

func readKubeRaySection(provider *Provider, section field) {
	provider.Namespace = section.get("namespace").name()
}

// readAddress takes what --address takes: a list of HOST:PORT, or dns:///HOST:PORT for all the addresses of one name.
func readAddress(f field) string {
	list := f.text()
	if _, err := hostport.Parse(list); err != nil {
		// The value is not repeated, since a URL may hold a password.
		f.failf("must be HOST:PORT, such as 127.0.0.1:7440, with no scheme or path and a port up to 65535")
	}
	return list
}

func readAWSSection(_ *Provider, section field) {
	for _, key := range []string{"region", "head_ip", "metadata_address", "shutdown_command"} {
		section.get(key).text()
	}
	if zones := section.get("availability_zone"); zones.filled() {
		zones.failf("must be one text with commas, such as us-west-2a,us-west-2b, not a list")
	} else {
		zones.text()
	}
}

// providerKeys are the keys that some provider reads, ours or Ray's.
var providerKeys = []string{
	"type", "address", "region", "module", "head_ip", "external_head_ip", "worker_ips", "coordinator_address",
	"use_internal_ips", "use_external_head_ip", "namespace", "location", "resource_group", "tags", "subscription_id",
	"msi_name", "msi_resource_group", "msi_identity_id", "msi_identity_principal_id", "subnet_id", "unique_id",
	"cache_stopped_nodes", "availability_zone", "project_id", "security_group", "security_group_rule", "key_pair",
	"disable_node_updaters", "disable_launch_config_check", "foreground_node_launch", "worker_liveness_check",
	"use_node_id_as_ip", "gcp_credentials", "aws_credentials", "cloudwatch", "vsphere_config", "zone_id",
	"metadata_address", "shutdown_command",
}
