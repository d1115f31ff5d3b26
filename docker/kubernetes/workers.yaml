apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: streamml
spec:
  replicas: 2  # more workers than partitions of documents add no speed
  serviceName: streamml-workers
  podManagementPolicy: Parallel
  template:
    metadata:
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "8080"
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false  # they would be variables that begin with STREAMML_, and so look like settings
      terminationGracePeriodSeconds: 60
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
            matchLabels: {app.kubernetes.io/name: streamml}
      containers:
        - name: worker
          image: streamml
          envFrom:
            - configMapRef: {name: streamml}
            - secretRef: {name: streamml, optional: true}  # STREAMML_HTTP_TOKEN, and any passwords
          ports:
            - {name: http, containerPort: 8080}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 5
          resources:
            requests: {cpu: "1", memory: 2560Mi}
            limits: {memory: 2560Mi}  # twice STREAMML_MEMORY_MB, and 512 MB more
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: state, mountPath: /state}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: tmp, emptyDir: {}}
  volumeClaimTemplates:
    - metadata:
        name: state
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 20Gi}  # checkpoints, and the documents of one join window
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: streamml
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow  # or an outage of Kafka would block every node drain
  selector:
    matchLabels: {app.kubernetes.io/name: streamml}
