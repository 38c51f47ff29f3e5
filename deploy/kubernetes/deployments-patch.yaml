# Prepares a RayCluster for the Deployments of base/, on KubeRay 1.7 or later. See docs/kuberay.md.
# Run `tickscale check --strict` on the RayCluster first. The operator rejects `version: v2` beside the head's variable
# RAY_enable_autoscaler_v2 or a restartPolicy other than Never, and then makes no Pod, not even a new head.
#
#   kubectl patch raycluster NAME --type merge --patch-file deployments-patch.yaml
#
# In-tree autoscaling stays on, since only then does the operator never pick Pods to delete by itself.
# The sidecar that comes with it runs a second ray-bridge.
spec:
  enableInTreeAutoscaling: true
  autoscalerOptions:
    version: v2
    image: tickscale:local # as in overlay/
    command: [tickscale]
    args:
      - serve
      - ray-bridge
      - --ray=127.0.0.1:6379
      - --address=tickscale-state-manager-0.tickscale-state-manager:7420,tickscale-state-manager-1.tickscale-state-manager:7420
    env:
      - name: TICKSCALE_TOKEN
        valueFrom:
          secretKeyRef: {name: tickscale-tokens, key: report.token}
