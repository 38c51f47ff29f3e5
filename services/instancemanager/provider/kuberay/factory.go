package kuberay

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/tickscale/tickscale/internal/config"
	"github.com/tickscale/tickscale/services/instancemanager/provider"
)

// The variables that the KubeRay operator gives an autoscaler's container.
const (
	clusterVariable   = "RAY_CLUSTER_NAME"
	namespaceVariable = "RAY_CLUSTER_NAMESPACE"
	headPodVariable   = "RAY_HEAD_POD_NAME"
)

// Factory returns the provider's entry in the registry. Its Open needs no file if the RayCluster is named otherwise.
func Factory() provider.Factory {
	return provider.Factory{Name: config.ProviderKubeRay, Serves: provider.OfType(config.ProviderKubeRay), Open: open}
}

// Capabilities implements provider.Capable. The operator names the Pods, so they have no keys.
func (*Provider) Capabilities() provider.Capabilities { return provider.Capabilities{Keyed: false} }

// SidecarOf returns the head Pod in which the operator has started this process as the autoscaler, or "".
func SidecarOf() (headPod string) {
	if os.Getenv(clusterVariable) == "" {
		return ""
	}
	return os.Getenv(headPodVariable)
}

// open makes no call, so an API server that is down for now does not stop a sidecar, which nothing would restart.
func open(_ context.Context, file *config.File, env provider.Env) (provider.Provider, error) {
	opts, found, err := discover(file, env)
	if err != nil {
		return nil, provider.BadInput(err)
	}
	if !found {
		return nil, nil
	}
	if file != nil {
		env.Log.Warn("the file only names the RayCluster; node types and settings come from the live object, "+
			"and its annotation "+config.Annotation, slog.String("file", file.Name))
	}
	p, err := New(opts)
	if err != nil {
		return nil, provider.BadInput(err)
	}
	return p, nil
}

// discover finds the RayCluster and its API server. A dry run on a manifest needs neither, and may find none.
func discover(file *config.File, env provider.Env) (opts Options, found bool, err error) {
	target := completeTarget(env.Kubernetes, file)
	optional := env.DryRun && file != nil && env.Kubernetes.Cluster == ""

	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath, rules.MigrationRules = target.Kubeconfig, nil
	kubeconfig := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{})
	rest, err := kubeconfig.ClientConfig()
	switch {
	case optional && (target.Cluster == "" || clientcmd.IsEmptyConfig(err)):
		return opts, false, nil
	case target.Cluster == "":
		return opts, false, file.Errorf(file.Provider.Line,
			"the operator names a %s's RayCluster itself: give that name with --kuberay-cluster", file.Kind)
	case clientcmd.IsEmptyConfig(err):
		return opts, false, fmt.Errorf(
			"there is no kubeconfig and no service account with which to reach RayCluster %s: give --kubeconfig", target.Cluster)
	case err != nil:
		return opts, false, err
	}
	if target.Namespace == "" {
		if target.Namespace, _, err = kubeconfig.Namespace(); err != nil {
			return opts, false, err
		}
	}
	return Options{REST: rest, Namespace: target.Namespace, Name: target.Cluster, Log: env.Log}, true, nil
}

// completeTarget fills in what the flags leave out: from the file if there is one, or else from a sidecar's variables.
func completeTarget(target provider.KubernetesTarget, file *config.File) provider.KubernetesTarget {
	switch {
	case file != nil:
		target.Namespace = cmp.Or(target.Namespace, file.Provider.Namespace)
		if file.Kind == "" || file.Kind == "RayCluster" {
			target.Cluster = cmp.Or(target.Cluster, file.Config.GetClusterName())
		}
	case SidecarOf() != "":
		target.Cluster = cmp.Or(target.Cluster, os.Getenv(clusterVariable))
		target.Namespace = cmp.Or(target.Namespace, os.Getenv(namespaceVariable))
	}
	return target
}
