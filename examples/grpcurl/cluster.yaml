# The cluster of the walk-through in docs/api.md. The simulator is its cloud.
cluster_name: walk-through
max_workers: 10
idle_timeout_minutes: 0.02
provider: {type: remote, address: "127.0.0.1:7426"}
available_node_types:
  cpu: {resources: {CPU: 16}, price_per_hour: 0.70}
  gpu: {resources: {CPU: 16, GPU: 4}, price_per_hour: 5.00}
