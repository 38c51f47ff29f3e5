apiVersion: 1
providers:
  - name: tickscale
    type: file
    options:
      path: /var/lib/grafana/dashboards
