# Three replicas on a shared etcd, for Kubernetes 1.30 or later. The tests check it against the
# Kubernetes schema and start the service with its settings; it has not been run on a cluster.
#
# First, once:
#   snowmint init --registry etcd://etcd:2379
#   snowmint next --kind token > tokens
#   kubectl create secret generic snowmint --from-file=tokens
#
# Keep `init` out of the pod. There it would quietly re-create the namespace after etcd had lost its
# data, and new pods could repeat the IDs of running ones.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: snowmint
spec:
  replicas: 3
  strategy:
    # A new pod can't start while the registry is down, so keep the old ones, which coast.
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {app: snowmint}
  template:
    metadata:
      labels: {app: snowmint}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      # The pause before SIGTERM, up to 20 s of draining, and the release.
      terminationGracePeriodSeconds: 35
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app: snowmint}
      containers:
        - name: snowmint
          image: snowmint:0.1.0  # Build deploy/Dockerfile, and push it to your own image registry.
          args: [serve]
          env:
            - {name: SNOWMINT_REGISTRY, value: "etcd://etcd:2379"}
            - {name: SNOWMINT_LISTEN, value: "0.0.0.0:7480"}
            - {name: SNOWMINT_TOKEN_FILE, value: /etc/snowmint/tokens}
          ports:
            - {name: http, containerPort: 7480}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 30
          # Not /readyz: a restart can't mend an outage of the registry.
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 3
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 3
          lifecycle:
            # The Service needs a moment to stop sending new connections here.
            preStop:
              sleep: {seconds: 5}
          resources:
            requests: {cpu: 100m, memory: 64Mi}
            limits: {memory: 256Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tokens, mountPath: /etc/snowmint, readOnly: true}
      volumes:
        - name: tokens
          secret: {secretName: snowmint}
---
apiVersion: v1
kind: Service
metadata:
  name: snowmint
spec:
  selector: {app: snowmint}
  ports:
    - {name: http, port: 7480, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: snowmint
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: snowmint}
