apiVersion: apps/v1
kind: Deployment
metadata:
  name: tickscale-ray-bridge
spec:
  replicas: 1
  selector:
    matchLabels: {app.kubernetes.io/component: ray-bridge}
  template:
    metadata:
      labels: {app.kubernetes.io/component: ray-bridge}
    spec:
      automountServiceAccountToken: false
      containers:
        - name: tickscale
          image: tickscale
          args: [serve, ray-bridge, --token-file=/tokens/token]
          readinessProbe:
            httpGet: {path: /readyz, port: http}
          resources:
            requests: {cpu: 100m, memory: 128Mi}
            limits: {memory: 1Gi}
      volumes:
        - name: tokens
          secret:
            secretName: tickscale-tokens
            items:
              - {key: access, path: access}
              - {key: report.token, path: token}
