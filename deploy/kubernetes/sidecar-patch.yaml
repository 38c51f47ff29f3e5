# Makes tickscale a RayCluster's autoscaler, on KubeRay 1.7 or later. See docs/kuberay.md.
# Run `tickscale check --strict` on the RayCluster first. The operator rejects `version: v2` beside the head's variable
# RAY_enable_autoscaler_v2 or a restartPolicy other than Never, and then makes no Pod, not even a new head.
#
#   kubectl patch raycluster NAME --type merge --patch-file sidecar-patch.yaml
spec:
  enableInTreeAutoscaling: true
  autoscalerOptions:
    version: v2
    image: tickscale:local # build it from deploy/Dockerfile, and push it where your cluster can pull it
    # Set both: with only the command, Ray's start line stays as the argument.
    command: [tickscale]
    args: [up]
