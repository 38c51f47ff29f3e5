apiVersion: apps/v1
kind: Deployment
metadata:
  name: tickscale-metrics
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/component: metrics}
  template:
    metadata:
      labels: {app.kubernetes.io/component: metrics}
    spec:
      automountServiceAccountToken: false
      containers:
        - name: tickscale
          image: tickscale
          args: [serve, metrics, --token-file=/tokens/token, --data-dir=/data]
          volumeMounts:
            - {name: history, mountPath: /data}
          readinessProbe:
            httpGet: {path: /readyz, port: http}
          resources:
            requests: {cpu: 50m, memory: 64Mi}
            limits: {memory: 512Mi}
      volumes:
        # Each copy keeps a history of its own, which ends with its Pod. See docs/history.md.
        - name: history
          emptyDir: {}
        - name: tokens
          secret:
            secretName: tickscale-tokens
            items:
              - {key: access, path: access}
              - {key: read.token, path: token}
---
apiVersion: v1
kind: Service
metadata:
  name: tickscale-metrics
spec:
  selector: {app.kubernetes.io/component: metrics}
  ports:
    - {name: grpc, port: 7420}
    - {name: http, port: 7421}
