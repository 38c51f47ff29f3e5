# What every service's Pods have.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: any
spec:
  template:
    spec:
      # Kubernetes would name variables for our Services TICKSCALE_*, as we do our flags.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: tickscale
          envFrom:
            - configMapRef: {name: tickscale}
          ports:
            - {name: grpc, containerPort: 7420}
            - {name: http, containerPort: 7421}
          volumeMounts:
            - {name: tokens, mountPath: /tokens, readOnly: true}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
