# POST /predict and the pages, on any worker that is ready.
apiVersion: v1
kind: Service
metadata:
  name: streamml
spec:
  sessionAffinity: ClientIP  # a dashboard shows one worker's figures
  ports:
    - {name: http, port: 8080, targetPort: http}
---
# Every worker by name, ready or not, for Prometheus.
apiVersion: v1
kind: Service
metadata:
  name: streamml-workers
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  ports:
    - {name: http, port: 8080, targetPort: http}
