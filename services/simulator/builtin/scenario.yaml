# What `tickscale serve simulator` plays unless it is given a scenario.
repeat: 2m
boot_time: 4s

stock:
  - {at: 0s, node_type: gpu-spot, machines: 2}

work:
  - {at: 0s, name: preprocess, resources: {CPU: 2}, count: 96, duration: 25s}
  - {at: 15s, name: train, resources: {CPU: 4, GPU: 1}, count: 12, duration: 40s}
  - {at: 35s, name: all-reduce, resources: {CPU: 8, GPU: 2}, count: 2, gang: STRICT_SPREAD, duration: 30s}
  - {at: 62s, name: serve, resources: {CPU: 1, GPU: 0.5}, count: 6, duration: 20s}
