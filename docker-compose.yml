# tickscale's services, each in a container of its own. docs/deployment.md has the details.
#
# A simulated cluster, with its status page at http://127.0.0.1:7421:
#   docker compose up
# With Prometheus, Grafana and Jaeger:
#   OTEL_EXPORTER_OTLP_ENDPOINT=http://jaeger:4318 docker compose --profile observe up
# On etcd, with every service twice:
#   TICKSCALE_ETCD=etcd:2379 docker compose --profile etcd up
# A real Ray cluster, described by DIR/cluster.yaml:
#   TICKSCALE_RAY=HOST:6379 CONFIG_DIR=DIR docker compose --profile ray up --scale simulator=0
name: tickscale

x-confined: &confined
  cap_drop: [ALL]
  security_opt: ["no-new-privileges=true"]
  restart: unless-stopped

x-environment: &environment
  TICKSCALE_LISTEN: 0.0.0.0:7420
  TICKSCALE_HTTP: 0.0.0.0:7421
  TICKSCALE_ADDRESS: state-manager:7420${TICKSCALE_ETCD:+,state-manager-2:7420}
  # Reading is open, so that the page and `tickscale status` work from this host. Every change needs a token.
  TICKSCALE_ACCESS_FILE: /tokens/access
  TICKSCALE_ANONYMOUS_READ: "true"
  TICKSCALE_DATA_DIR: /data
  TICKSCALE_DRY_RUN:
  TICKSCALE_LOG_LEVEL:
  OTEL_EXPORTER_OTLP_ENDPOINT:
  OTEL_EXPORTER_OTLP_PROTOCOL:

# In the short form, a CONFIG_DIR with no leading ./ would name a volume.
x-config: &config {type: bind, source: "${CONFIG_DIR:-./deploy/compose}", target: /config, read_only: true}

x-service: &service
  <<: *confined
  image: tickscale:local
  pull_policy: never
  read_only: true
  environment: *environment
  volumes: ["tokens:/tokens:ro"]
  depends_on:
    state-manager: {condition: service_healthy}
  healthcheck:
    test: [CMD, tickscale, health, --address, "127.0.0.1:7420"]
    interval: 3s
    timeout: 10s
    retries: 5
    start_period: 30s

services:
  # Builds the image and, on the first start, draws the tokens.
  tokens:
    <<: *confined
    image: tickscale:local
    build:
      context: .
      dockerfile: deploy/Dockerfile
      target: ${IMAGE_TARGET:-source}
    pull_policy: build
    command: [tokens, /tokens]
    restart: "no"
    read_only: true
    network_mode: none
    volumes: ["tokens:/tokens"]

  state-manager: &state-manager
    <<: *service
    command: [serve, state-manager]
    environment:
      <<: *environment
      TICKSCALE_ETCD:
      # For `docker compose exec state-manager tickscale pause` and the like.
      TICKSCALE_TOKEN_FILE: /tokens/operate.token
    volumes: ["tokens:/tokens:ro", "state${TICKSCALE_RAY:+-ray}:/data"]
    networks: [default, store]
    ports: ["127.0.0.1:7420:7420"]
    depends_on:
      tokens: {condition: service_completed_successfully}

  scheduler: &scheduler
    <<: *service
    command: [serve, scheduler, --token-file, /tokens/internal.token]
    ports: ["127.0.0.1:7422:7420"]

  instance-manager: &instance-manager
    <<: *service
    command: [serve, instance-manager, --token-file, /tokens/internal.token, --config, /config/cluster.yaml]
    environment:
      <<: *environment
      TICKSCALE_PROVIDER_TOKEN_FILE: ${PROVIDER_TOKEN_FILE-/tokens/internal.token}
      TICKSCALE_RAY:
      AWS_ACCESS_KEY_ID:
      AWS_SECRET_ACCESS_KEY:
      AWS_SESSION_TOKEN:
    volumes: ["tokens:/tokens:ro", *config]
    extra_hosts: ["host.docker.internal:host-gateway"]
    ports: ["127.0.0.1:7423:7420"]

  metrics: &metrics
    <<: *service
    command: [serve, metrics, --token-file, /tokens/read.token]
    volumes: ["tokens:/tokens:ro", "history${TICKSCALE_RAY:+-ray}:/data"]
    ports: ["127.0.0.1:7421:7421", "127.0.0.1:7424:7420"]

  simulator:
    <<: *service
    command: [serve, simulator, --token-file, /tokens/report.token]
    environment:
      <<: *environment
      TICKSCALE_SCENARIO: ${SCENARIO:+/config/${SCENARIO}}
    volumes: ["tokens:/tokens:ro", "simulator:/data", *config]

  ray-bridge:
    <<: *service
    profiles: [ray]
    command: [serve, ray-bridge, --token-file, /tokens/report.token]
    environment:
      <<: *environment
      TICKSCALE_RAY: ${TICKSCALE_RAY:-host.docker.internal:6379}
      TICKSCALE_RAY_PULL_PERIOD:
      RAY_AUTH_MODE:
      RAY_AUTH_TOKEN:
    extra_hosts: ["host.docker.internal:host-gateway"]

  etcd:
    <<: *confined
    profiles: [etcd]
    image: ${ETCD_IMAGE:-quay.io/coreos/etcd:v3.6.4}
    command: [etcd, --data-dir=/data, "--listen-client-urls=http://0.0.0.0:2379", "--advertise-client-urls=http://etcd:2379",
      --auto-compaction-retention=1h]
    volumes: ["etcd${TICKSCALE_RAY:+-ray}:/data"]
    networks: [store]
    healthcheck:
      test: [CMD, etcdctl, endpoint, health]
      interval: 3s
      timeout: 10s
      start_period: 30s

  state-manager-2:
    <<: *state-manager
    profiles: [etcd]
    # With no data folder it refuses to start unless TICKSCALE_ETCD is set, so the two can never keep separate ledgers.
    command: [serve, state-manager, --data-dir=]
    volumes: ["tokens:/tokens:ro"]
    ports: ["127.0.0.1:7430:7420"]

  scheduler-2:
    <<: *scheduler
    profiles: [etcd]
    ports: ["127.0.0.1:7432:7420"]

  instance-manager-2:
    <<: *instance-manager
    profiles: [etcd]
    ports: ["127.0.0.1:7433:7420"]

  metrics-2:
    <<: *metrics
    profiles: [etcd]
    volumes: ["tokens:/tokens:ro", "history-2${TICKSCALE_RAY:+-ray}:/data"]
    ports: ["127.0.0.1:7431:7421", "127.0.0.1:7434:7420"]

  prometheus:
    <<: *confined
    profiles: [observe]
    image: ${PROMETHEUS_IMAGE:-prom/prometheus:v3.5.0}
    command: [--config.file=/etc/prometheus/prometheus.yml, --storage.tsdb.path=/prometheus]
    volumes: ["./deploy/prometheus:/etc/prometheus:ro", "prometheus:/prometheus"]
    ports: ["127.0.0.1:9090:9090"]

  grafana:
    <<: *confined
    profiles: [observe]
    image: grafana/grafana:12.1.0
    environment:
      # Viewers only: there is no administrator, and so no password.
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
    volumes:
      - ./deploy/grafana/provisioning:/etc/grafana/provisioning:ro
      - ./deploy/grafana/dashboards:/var/lib/grafana/dashboards:ro
    ports: ["127.0.0.1:3000:3000"]

  jaeger:
    <<: *confined
    profiles: [observe]
    image: jaegertracing/jaeger:2.10.0
    ports: ["127.0.0.1:16686:16686"]

networks:
  # etcd asks for no credentials here, so only the state-managers can reach it.
  store: {internal: true}

volumes:
  tokens:
  state:
  history:
  history-2:
  simulator:
  etcd:
  prometheus:
  # A real cluster must not inherit the simulated one's ledger or history.
  state-ray:
  history-ray:
  history-2-ray:
  etcd-ray:
