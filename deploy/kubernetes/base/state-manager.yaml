# A StatefulSet, for its Pods' fixed names: clients must know the stand-by before it leads, even if it started after them.
# The stand-by counts as ready, or a roll-out would never finish.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: tickscale-state-manager
spec:
  serviceName: tickscale-state-manager
  replicas: 2
  podManagementPolicy: Parallel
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
  publishNotReadyAddresses: true # a Pod may lead before its first probe
  selector: {app.kubernetes.io/component: state-manager}
  ports:
    - {name: grpc, port: 7420}
    - {name: http, port: 7421}
