# Each group has a resource of its own, by which a test asks for it.
# All Pods share one host and network, so their ports and object stores are kept apart and small.
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: raycluster
spec:
  rayVersion: 2.54.0
  autoscalerOptions:
    idleTimeoutSeconds: 2
  headGroupSpec:
    rayStartParams:
      num-cpus: "0"
      runtime-env-agent-port: "10000" # or the client server waits 30 s for the raylet, and then ends the head
      include-dashboard: "false"
      <<: &apart
        object-store-memory: "100000000"
        min-worker-port: "0"
        max-worker-port: "0"
        metrics-export-port: "0"
        dashboard-agent-listen-port: "0"
    template: &pod
      spec:
        containers:
          - name: ray
            image: rayproject/ray:2.54.0
            resources:
              limits: {cpu: "1", memory: 1Gi}
  workerGroupSpecs:
    - groupName: cpu
      replicas: 1
      minReplicas: 0
      maxReplicas: 5
      resources: {work: "1"}
      rayStartParams: *apart
      template: *pod
    - groupName: slow # its Pods get a node, and never start
      replicas: 0
      minReplicas: 0
      maxReplicas: 9
      resources: {slow: "1"}
      rayStartParams: *apart
      template: *pod
    - groupName: slice
      replicas: 0
      minReplicas: 0
      maxReplicas: 2
      numOfHosts: 2
      resources: {slice: "1"}
      rayStartParams: *apart
      template: *pod
    - groupName: unschedulable
      replicas: 0
      minReplicas: 0
      maxReplicas: 2
      resources: {scarce: "1"}
      rayStartParams: *apart
      template: *pod
    - groupName: metered
      replicas: 0
      minReplicas: 0
      maxReplicas: 2
      resources: {scarce: "1"}
      rayStartParams: *apart
      template:
        spec:
          containers:
            - name: ray
              image: rayproject/ray:2.54.0
              resources:
                limits: {cpu: "1", memory: 1Gi, example.com/card: "1"}
    - groupName: fallback
      replicas: 0
      minReplicas: 0
      maxReplicas: 2
      resources: {scarce: "1"}
      rayStartParams: *apart
      template: *pod
