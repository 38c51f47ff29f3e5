# Scrapes the services of docker-compose.yml. For `tickscale up`, keep the first job and point it at --http.
global:
  scrape_interval: 5s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  # The cluster's metrics. More targets may be copies of the metrics service, or other clusters.
  - job_name: tickscale
    # If reading needs a token:
    # authorization: {credentials_file: /path/to/read.token}
    static_configs:
      - targets: ["metrics:7421"]

  # The other services' own gRPC and process metrics.
  - job_name: tickscale-services
    static_configs:
      - targets: ["state-manager:7421", "scheduler:7421", "instance-manager:7421"]
