# Three members for the ledger. They ask for no credentials, so the NetworkPolicy lets only the state-managers in.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: tickscale-etcd
spec:
  serviceName: tickscale-etcd
  replicas: 3
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app.kubernetes.io/component: etcd}
  template:
    metadata:
      labels: {app.kubernetes.io/component: etcd}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/component: etcd}
      containers:
        - name: etcd
          image: quay.io/coreos/etcd:v3.6.4
          command:
            - etcd
            - --name=$(POD)
            - --data-dir=/data/etcd
            - --listen-client-urls=http://0.0.0.0:2379
            - --listen-peer-urls=http://0.0.0.0:2380
            - --listen-metrics-urls=http://0.0.0.0:2381
            - --advertise-client-urls=http://$(POD).tickscale-etcd:2379
            - --initial-advertise-peer-urls=http://$(POD).tickscale-etcd:2380
            - --initial-cluster=tickscale-etcd-0=http://tickscale-etcd-0.tickscale-etcd:2380,tickscale-etcd-1=http://tickscale-etcd-1.tickscale-etcd:2380,tickscale-etcd-2=http://tickscale-etcd-2.tickscale-etcd:2380
          env:
            - name: POD
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
          ports:
            - {name: client, containerPort: 2379}
            - {name: peer, containerPort: 2380}
            - {name: metrics, containerPort: 2381}
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
          livenessProbe:
            httpGet: {path: /livez, port: metrics}
            initialDelaySeconds: 60
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 4Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: tickscale-etcd
spec:
  clusterIP: None
  publishNotReadyAddresses: true # members must find each other before any is ready
  selector: {app.kubernetes.io/component: etcd}
  ports:
    - {name: client, port: 2379}
    - {name: peer, port: 2380}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: tickscale-etcd
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/component: etcd}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: tickscale-etcd
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/component: etcd}
  ingress:
    - from:
        - podSelector:
            matchLabels: {app.kubernetes.io/component: state-manager}
      ports: [{port: client}]
    - from:
        - podSelector:
            matchLabels: {app.kubernetes.io/component: etcd}
      ports: [{port: peer}]
