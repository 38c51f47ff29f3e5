# Scales a Ray cluster on one machine: each worker is a `ray start` process. The GPUs need not exist.
cluster_name: laptop
provider:
  type: process
max_workers: 4
idle_timeout_minutes: 0.1
head_node_type: head
available_node_types:
  head:
    resources: {CPU: 0}
  cpu:
    resources: {CPU: 2, object_store_memory: 100000000}
    price_per_hour: 0.10
  gpu:
    resources: {CPU: 2, GPU: 1, object_store_memory: 100000000}
    max_workers: 1
    price_per_hour: 1.20
