# The cluster of a RayJob or a RayService. The operator talks to its dashboard, so the head has one.
rayVersion: 2.54.0
autoscalerOptions:
  idleTimeoutSeconds: 2
headGroupSpec:
  rayStartParams:
    num-cpus: "0"
    runtime-env-agent-port: "10000" # or the client server waits 30 s for the raylet, and then ends the head
    dashboard-host: 127.0.0.1
    object-store-memory: "100000000"
    min-worker-port: "0"
    max-worker-port: "0"
  template: &pod
    spec:
      containers: &containers
        - name: ray
          image: rayproject/ray:2.54.0
          ports: [{name: gcs, containerPort: 6379}, {name: dashboard, containerPort: 8265}, {name: serve, containerPort: 8000}]
          resources:
            limits: {cpu: "1", memory: 1Gi}
workerGroupSpecs:
  - groupName: cpu
    maxReplicas: 2
    resources: {work: "1"}
    rayStartParams: &apart
      object-store-memory: "100000000"
      min-worker-port: "0"
      max-worker-port: "0"
      metrics-export-port: "0"
      dashboard-agent-listen-port: "0"
    template: *pod
  - groupName: gated # Kueue puts its gate in the template, and lifts it from each Pod that has quota
    maxReplicas: 2
    resources: {work: "1"}
    rayStartParams: *apart
    template:
      spec:
        schedulingGates: [{name: kueue.x-k8s.io/elastic-job}]
        containers: *containers
