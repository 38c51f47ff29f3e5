# The simulated cluster of docker-compose.yml. Edits take effect while it runs.
cluster_name: simulated
max_workers: 36
idle_timeout_minutes: 0.25

provider:
  type: remote
  address: simulator:7420

# The simulator's built-in workload is written for these types.
available_node_types:
  cpu-16:
    resources: {CPU: 16}
    price_per_hour: 0.68
    max_workers: 20
  gpu-spot:
    resources: {CPU: 8, GPU: 2}
    price_per_hour: 0.90
    max_workers: 8
  gpu-on-demand:
    resources: {CPU: 8, GPU: 2}
    price_per_hour: 2.40
    max_workers: 8
