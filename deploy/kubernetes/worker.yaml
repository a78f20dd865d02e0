# A Deployment, because all state is in Kafka: a pod's disk is only a cache.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: spasc
  labels: &labels
    app.kubernetes.io/name: spasc
spec:
  selector:
    matchLabels: *labels
  # One pod at a time, and the next only when the last has had time to restore its shards.
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  minReadySeconds: 30
  template:
    metadata:
      labels: *labels
    spec:
      # On SIGTERM a worker commits and leaves the group.
      terminationGracePeriodSeconds: 60
      automountServiceAccountToken: false
      # Or the Service below would add variables that start with SPASC_, as settings do.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: *labels
      containers:
        - name: worker
          image: spasc-worker
          envFrom:
            - configMapRef: {name: spasc}
            - secretRef: {name: spasc-kafka, optional: true}
          ports:
            - {name: metrics, containerPort: 9108}
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 2
            failureThreshold: 90
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 5
            timeoutSeconds: 5
          # The loop uses one core, and the kernels and Kafka's client part of another.
          # Keep the memory limit above SPASC_MEMORY_LIMIT.
          resources:
            requests: {cpu: "1", memory: 3Gi, ephemeral-storage: 10Gi}
            limits: {cpu: "2", memory: 3Gi, ephemeral-storage: 20Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: state, mountPath: /var/lib/spasc}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: state, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
---
# For Prometheus to find the workers by DNS, including those that are still restoring.
apiVersion: v1
kind: Service
metadata:
  name: spasc
  labels: &labels
    app.kubernetes.io/name: spasc
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: *labels
  ports:
    - {name: metrics, port: 9108, targetPort: metrics}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: spasc
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: spasc
