# The stand-by counts as ready, or a roll-out would never finish. Clients find the leader among the Service's addresses.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: tickscale-state-manager
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/component: state-manager}
  template:
    metadata:
      labels: {app.kubernetes.io/component: state-manager}
    spec:
      automountServiceAccountToken: false
      containers:
        - name: tickscale
          image: tickscale
          args: [serve, state-manager, "--etcd=tickscale-etcd-0.tickscale-etcd:2379,tickscale-etcd-1.tickscale-etcd:2379,tickscale-etcd-2.tickscale-etcd:2379"]
          readinessProbe:
            httpGet: {path: /healthz, port: http}
          resources:
            requests: {cpu: 200m, memory: 256Mi}
            limits: {memory: 1Gi}
      volumes:
        - name: tokens
          secret:
            secretName: tickscale-tokens
            items:
              - {key: access, path: access}
---
apiVersion: v1
kind: Service
metadata:
  name: tickscale-state-manager
spec:
  clusterIP: None
  selector: {app.kubernetes.io/component: state-manager}
  ports:
    - {name: grpc, port: 7420}
    - {name: http, port: 7421}
