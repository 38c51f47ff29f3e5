package cli

import (
	"cmp"
	"fmt"
	"log/slog"
	"os"

	"github.com/spf13/cobra"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/tickscale/tickscale/internal/config"
	"github.com/tickscale/tickscale/services/instancemanager/provider/kuberay"
)

// kubeRayFlags name a live RayCluster. The operator's variables and a config file fill in what they leave out.
type kubeRayFlags struct{ cluster, namespace, kubeconfig string }

func addKubeRayFlags(cmd *cobra.Command) *kubeRayFlags {
	f, flags := &kubeRayFlags{}, cmd.Flags()
	flags.StringVar(&f.cluster, "kuberay-cluster", "", "`NAME` of a RayCluster to scale, which is then also the config")
	flags.StringVar(&f.namespace, "kuberay-namespace", "", "that RayCluster's `NAMESPACE`; by default the kubeconfig's, or the Pod's own")
	flags.StringVar(&f.kubeconfig, "kubeconfig", "", "kubeconfig `FILE`; by default $KUBECONFIG, ~/.kube/config or the Pod's service account")
	return f
}

// sidecar says whether the KubeRay operator has started this process as a cluster's autoscaler.
func (f *providerFlags) sidecar() bool {
	return f.config == "" && os.Getenv("RAY_CLUSTER_NAME") != "" && os.Getenv("RAY_HEAD_POD_NAME") != ""
}

// openKubeRay makes no call, so an API server that is down for now does not stop a sidecar, which nothing would restart.
// For a dry run on a manifest it returns no provider if no live cluster can be meant.
func openKubeRay(setup providerSetup) (*kuberay.Provider, error) {
	f, file := *setup.flags.kubeRay, setup.file
	optional := setup.dryRun && file != nil && f.cluster == ""
	if setup.flags.sidecar() {
		f.cluster, f.namespace = cmp.Or(f.cluster, os.Getenv("RAY_CLUSTER_NAME")), cmp.Or(f.namespace, os.Getenv("RAY_CLUSTER_NAMESPACE"))
	} else if file != nil {
		f.namespace = cmp.Or(f.namespace, file.Provider.Namespace)
		if file.Kind == "" || file.Kind == "RayCluster" {
			f.cluster = cmp.Or(f.cluster, file.Config.GetClusterName())
		}
	}
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath, rules.MigrationRules = f.kubeconfig, nil
	kubeconfig := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{})
	rest, err := kubeconfig.ClientConfig()
	switch {
	case optional && (f.cluster == "" || clientcmd.IsEmptyConfig(err)):
		return nil, nil
	case f.cluster == "":
		return nil, file.Errorf(file.Provider.Line, "the operator names a %s's RayCluster itself: give that name with --kuberay-cluster", file.Kind)
	case clientcmd.IsEmptyConfig(err):
		return nil, fmt.Errorf("there is no kubeconfig and no service account with which to reach RayCluster %s: give --kubeconfig", f.cluster)
	case err != nil:
		return nil, err
	}
	if f.namespace == "" {
		if f.namespace, _, err = kubeconfig.Namespace(); err != nil {
			return nil, err
		}
	}
	if file != nil {
		setup.log.Warn("the file only names the RayCluster; node types and settings come from the live object, and its annotation "+config.Annotation,
			slog.String("file", file.Name))
	}
	return kuberay.New(kuberay.Options{REST: rest, Namespace: f.namespace, Name: f.cluster, Log: setup.log})
}
