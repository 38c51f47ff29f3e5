# Your settings for ../base. Edit this file, or a copy of its folder. See docs/kuberay.md.
#
#   tickscale tokens tokens && kubectl create secret generic tickscale-tokens --from-file tokens
#   kubectl apply -k deploy/kubernetes/overlay
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources: [../base]

# Remove the next line once Ray's autoscaler no longer runs.
components: [../dry-run]

images:
  - name: tickscale
    newName: tickscale # build it from deploy/Dockerfile, and push it where your cluster can pull it
    newTag: local

configMapGenerator:
  - name: tickscale
    behavior: merge
    literals:
      # Your RayCluster, and its head's Service.
      - TICKSCALE_KUBERAY_CLUSTER=raycluster
      - TICKSCALE_RAY=raycluster-head-svc:6379

# Every overlay needs this: the base has filled in the Role before an overlay names the cluster.
replacements:
  - source: {kind: ConfigMap, name: tickscale, fieldPath: data.TICKSCALE_KUBERAY_CLUSTER}
    targets:
      - select: {kind: Role, name: tickscale-instance-manager}
        fieldPaths: [rules.0.resourceNames.0]
