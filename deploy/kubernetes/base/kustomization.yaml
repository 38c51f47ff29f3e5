# tickscale's services as separate Deployments on etcd, in the namespace of one RayCluster. See docs/kuberay.md.
# Your own settings go in ../overlay.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - etcd.yaml
  - state-manager.yaml
  - scheduler.yaml
  - instance-manager.yaml
  - metrics.yaml
  - ray-bridge.yaml

labels:
  - pairs: {app.kubernetes.io/name: tickscale}
    includeSelectors: true

images:
  - name: tickscale
    newTag: local

configMapGenerator:
  - name: tickscale
    literals:
      - TICKSCALE_KUBERAY_CLUSTER=raycluster
      - TICKSCALE_RAY=raycluster-head-svc:6379
      - TICKSCALE_ADDRESS=tickscale-state-manager-0.tickscale-state-manager:7420,tickscale-state-manager-1.tickscale-state-manager:7420
      - TICKSCALE_LISTEN=0.0.0.0:7420
      - TICKSCALE_HTTP=0.0.0.0:7421
      - TICKSCALE_ACCESS_FILE=/tokens/access

patches:
  - path: common.yaml
    target: {kind: Deployment}
  - path: common.yaml
    target: {kind: StatefulSet, name: tickscale-state-manager}

replacements:
  - source: {kind: ConfigMap, name: tickscale, fieldPath: data.TICKSCALE_KUBERAY_CLUSTER}
    targets:
      - select: {kind: Role, name: tickscale-instance-manager}
        fieldPaths: [rules.0.resourceNames.0]
