package cli

import (
	"github.com/spf13/cobra"

	"github.com/tickscale/tickscale/internal/app"
)

func addProviderFlags(cmd *cobra.Command, o *app.ProviderOptions) {
	addCredentialFlags(cmd, &o.Credentials, "provider-", "the remote provider")
	flags := cmd.Flags()
	flags.StringVar(&o.Config, "config", "",
		"the cluster's config `FILE`, which is reloaded when it changes; not needed as KubeRay's sidecar")
	flags.StringVar(&o.RayExecutable, "ray-executable", "ray",
		"the `COMMAND` with which the process provider starts workers")
	flags.StringVar(&o.RayPython, "ray-python", "",
		"the `PYTHON` with which the adapter runs Ray's providers; by default that of --ray-executable, or one on the PATH")
	flags.StringVar(&o.Kubernetes.Cluster, "kuberay-cluster", "",
		"`NAME` of a RayCluster to scale, which is then also the config")
	flags.StringVar(&o.Kubernetes.Namespace, "kuberay-namespace", "",
		"that RayCluster's `NAMESPACE`; by default the kubeconfig's, or the Pod's own")
	flags.StringVar(&o.Kubernetes.Kubeconfig, "kubeconfig", "",
		"kubeconfig `FILE`; by default $KUBECONFIG, ~/.kube/config or the Pod's service account")
}
