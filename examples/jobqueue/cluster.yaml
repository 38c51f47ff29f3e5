# The job queue is its own provider: tickscale asks it for workers.
cluster_name: jobqueue
max_workers: 10
idle_timeout_minutes: 0.02
provider: {type: remote, address: "127.0.0.1:7430"}
available_node_types:
  small: {resources: {CPU: 2}, price_per_hour: 0.10}
  large: {resources: {CPU: 8}, price_per_hour: 0.32}
