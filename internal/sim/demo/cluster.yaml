cluster_name: demo
max_workers: 36
idle_timeout_minutes: 0.05
provider: {type: remote, address: "simulator:7420"}
available_node_types:
  cpu-4: {resources: {CPU: 4}, price_per_hour: 0.20}
  cpu-16: {resources: {CPU: 16}, price_per_hour: 0.68}
  gpu-spot: {resources: {CPU: 8, GPU: 2}, price_per_hour: 0.90}
  gpu-on-demand: {resources: {CPU: 8, GPU: 2}, price_per_hour: 2.40}
