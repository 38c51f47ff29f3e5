apiVersion: apps/v1
kind: Deployment
metadata:
  name: tickscale-scheduler
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/component: scheduler}
  template:
    metadata:
      labels: {app.kubernetes.io/component: scheduler}
    spec:
      automountServiceAccountToken: false
      containers:
        - name: tickscale
          image: tickscale
          args: [serve, scheduler, --token-file=/tokens/token]
          readinessProbe:
            httpGet: {path: /readyz, port: http}
          resources:
            requests: {cpu: 200m, memory: 128Mi}
            limits: {memory: 1Gi}
      volumes:
        - name: tokens
          secret:
            secretName: tickscale-tokens
            items:
              - {key: access, path: access}
              - {key: internal.token, path: token}
