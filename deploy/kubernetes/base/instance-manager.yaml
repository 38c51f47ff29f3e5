apiVersion: apps/v1
kind: Deployment
metadata:
  name: tickscale-instance-manager
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/component: instance-manager}
  template:
    metadata:
      labels: {app.kubernetes.io/component: instance-manager}
    spec:
      serviceAccountName: tickscale-instance-manager
      containers:
        - name: tickscale
          image: tickscale
          args: [serve, instance-manager, --token-file=/tokens/token]
          readinessProbe:
            httpGet: {path: /readyz, port: http}
          resources:
            requests: {cpu: 100m, memory: 64Mi}
            limits: {memory: 512Mi}
      volumes:
        - name: tokens
          secret:
            secretName: tickscale-tokens
            items:
              - {key: access, path: access}
              - {key: internal.token, path: token}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: tickscale-instance-manager
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: tickscale-instance-manager
rules:
  - apiGroups: [ray.io]
    resources: [rayclusters]
    resourceNames: [set-by-the-kustomization]
    verbs: [get, patch]
  - apiGroups: [""]
    resources: [pods]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: tickscale-instance-manager
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: tickscale-instance-manager}
subjects:
  - {kind: ServiceAccount, name: tickscale-instance-manager}
