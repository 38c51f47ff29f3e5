# Our own keys, where Ray lets them stand.
cluster_name: training
provider: {type: remote, address: "127.0.0.1:7500"}
max_workers: 40
idle_timeout_minutes: 0.5
head_node_type: head
available_node_types:
  head:
    resources: {CPU: 0}
  cpu: &worker
    resources: {CPU: 16, memory: 64_000_000_000}
    labels: {example.com/market: spot}
    max_workers: 30
    node_config: {size: large}
  gpu:
    <<: *worker
    resources: {CPU: 8, GPU: 4}
    min_workers: 2
    max_workers: 010
    idle_timeout_s: 600
metadata:
  tickscale:
    max_workers: 35
    upscaling_speed: 3
    max_price_per_hour: 120
    max_busy_draining: 2
    replace_drifted: within_budget
    timeouts: {request: 1m, join: 20m, drain_answer: 10s, drain: 2h, terminate: 90s, unschedulable: 3m}
    headroom:
      - {resources: {GPU: 0.5}, count: 4, selector: {example.com/market: "!spot"}}
    schedules:
      - name: office
        cron: 0 8 * * mon-fri
        time_zone: Europe/Berlin
        duration: 10h
        min_workers: {gpu: 4}
        max_price_per_hour: 200
        headroom: []
    node_types:
      gpu: {price_per_hour: 9.5, priority: -1, group_size: 2}
