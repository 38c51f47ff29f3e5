# Makes ../base a dry run, which may stand beside Ray's autoscaler.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component

configMapGenerator:
  - name: tickscale
    behavior: merge
    literals: [TICKSCALE_DRY_RUN=true]

# A dry run elects no leader, so two state-managers would each get a part of the reports.
replicas:
  - {name: tickscale-state-manager, count: 1}
