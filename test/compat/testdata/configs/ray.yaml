# Every key of Ray's cluster YAML, and our own keys at the top level.
cluster_name: everything
max_workers: 20
min_workers: 0
upscaling_speed: 2
idle_timeout_minutes: 7
provider:
  type: aws
  region: us-west-2
  availability_zone: us-west-2a
  cache_stopped_nodes: false
  use_internal_ips: true
auth: {ssh_user: ubuntu, ssh_public_key: key.pub, ssh_private_key: key, ssh_proxy_command: proxy}
docker:
  image: ray
  container_name: ray
  run_options: [--ipc=host]
  head_image: head
  head_run_options: [--init]
  worker_image: worker
  worker_run_options: [--privileged]
  pull_before_run: true
  disable_automatic_runtime_detection: true
  disable_shm_size_detection: true
  use_podman: true
head_node_type: head
head_node: {}
worker_nodes: {}
no_restart: false
file_mounts: {}
cluster_synced_files: []
file_mounts_sync_continuously: false
rsync_exclude: [.git]
rsync_filter: [.gitignore]
initialization_commands: [echo initialization]
setup_commands: [echo setup]
head_setup_commands: [echo head]
worker_setup_commands: [echo worker]
head_start_ray_commands: [ray start --head]
worker_start_ray_commands: ["ray start --address=$RAY_HEAD_IP:6379"]
available_node_types:
  head:
    resources: {CPU: 0}
    node_config: {InstanceType: m5.large, ImageId: ami-1}
  plain:
    resources: {CPU: 2}
    node_config: {InstanceType: m5.large, ImageId: ami-1}
    price_per_hour: 0.1
  special:
    resources: {CPU: 4}
    labels: {tier: special}
    min_workers: 2
    max_workers: 6
    idle_timeout_s: 30
    node_config: {InstanceType: m5.xlarge, ImageId: ami-1}
    initialization_commands: [echo special initialization]
    worker_setup_commands: [echo special setup]
    docker: {pull_before_run: false, worker_image: special, worker_run_options: [--read-only]}
    price_per_hour: 0.2
    priority: 5
    group_size: 2
max_price_per_hour: 30
max_busy_draining: 3
replace_drifted: when_idle
timeouts: {join: 11m}
headroom: [{resources: {CPU: 1}, count: 2}]
schedules:
  - {cron: 0 1 * * *, duration: 1h, headroom: [{resources: {CPU: 2}, count: 3, selector: {tier: special}}]}
