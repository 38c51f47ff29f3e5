boot_time: 2s
stock:
  - {at: 0s, node_type: gpu-spot, machines: 2}
work:
  - {at: 0s, name: burst, resources: {CPU: 2}, count: 98, duration: 4s}
  - {at: 13s, name: training, resources: {CPU: 4, GPU: 1}, count: 12, duration: 5s}
