# A cluster whose machines come from the provider in this folder. See docs/providers.md.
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
  small:
    resources: {CPU: 2, object_store_memory: 100000000}
    labels: {size: small}
    node_config: {}
