# Two node types that are bought as whatever is cheapest, from the provider in this folder. See docs/offerings.md.
cluster_name: example
provider:
  type: remote
  address: 127.0.0.1:7440
max_workers: 4
idle_timeout_minutes: 0.25
head_node_type: head
available_node_types:
  head:
    resources: {CPU: 0}
    node_config: {}
  cpu:
    resources: {CPU: 2, object_store_memory: 100000000}
    node_config: {instance_type: cpu.small}
  gpu:
    resources: {CPU: 4, GPU: 1, object_store_memory: 100000000}
    node_config: {instance_type: l4.small}
metadata:
  tickscale:
    node_types:
      cpu:
        offerings: {instance_types: [cpu.*]}
      gpu:
        offerings:
          instance_types: [t4.*, l4.*]
          markets: [spot, on-demand]
          min_gpu_memory: 20Gi
