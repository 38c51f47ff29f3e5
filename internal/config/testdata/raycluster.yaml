apiVersion: v1
kind: ConfigMap
metadata: {name: code}
---
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: serving
  namespace: ml
  annotations:
    tickscale.io/settings: |
      max_price_per_hour: 50
      timeouts: {unschedulable: 2m}
      node_types:
        slices: {price_per_hour: 12}
spec:
  enableInTreeAutoscaling: true
  autoscalerOptions: {version: v2, idleTimeoutSeconds: 90, upscalingMode: Conservative}
  headGroupSpec:
    rayStartParams: {num-cpus: "0"}
    template:
      spec:
        containers:
          - {name: ray-head, resources: {limits: {cpu: 2, memory: 4Gi}}}
  workerGroupSpecs:
    - groupName: small
      idleTimeoutSeconds: 0
      labels: {tier: cheap}
      rayStartParams:
        resources: '"{\"licence\": 2}"'
      template:
        spec:
          containers:
            - {name: ray-worker, resources: {limits: {cpu: 1500m, memory: 2G}}}
    - groupName: slices
      replicas: 3
      minReplicas: 1
      maxReplicas: 5
      numOfHosts: 4
      template:
        spec:
          nodeSelector:
            cloud.google.com/gke-tpu-accelerator: tpu-v5p-slice
            cloud.google.com/gke-tpu-topology: 2x2x4
          containers:
            - {name: ray-worker, resources: {limits: {cpu: "8", google.com/tpu: "4"}}}
