# A cluster for `tickscale simulate`. The prices are round figures, not any cloud's.
cluster_name: simulated
max_workers: 200
idle_timeout_minutes: 5
available_node_types:
  cpu-8: {resources: {CPU: 8, memory: 34359738368}, price_per_hour: 0.40}
  cpu-32: {resources: {CPU: 32, memory: 137438953472}, price_per_hour: 1.55}
  gpu-1: {resources: {CPU: 16, GPU: 1, memory: 68719476736}, price_per_hour: 1.60}
  gpu-2: {resources: {CPU: 32, GPU: 2, memory: 137438953472}, price_per_hour: 3.10}
  gpu-4: {resources: {CPU: 48, GPU: 4, memory: 206158430208}, price_per_hour: 5.70}
  gpu-8: {resources: {CPU: 128, GPU: 8, memory: 824633720832}, price_per_hour: 14.00}
