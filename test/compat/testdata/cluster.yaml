# The cluster that the test runs. It puts the simulator's address in place of SIMULATOR.
cluster_name: compat
max_workers: 4
max_price_per_hour: 100
provider: {type: remote, address: SIMULATOR}
available_node_types:
  cpu: {resources: {CPU: 4}, price_per_hour: 1, max_workers: 1}
  gpu: {resources: {CPU: 4, GPU: 1}, price_per_hour: 3, max_workers: 1}
