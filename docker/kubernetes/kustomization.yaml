# Set the image and the brokers, then: kubectl apply --kustomize docker/kubernetes. See docs/guide/kubernetes.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

images:
  - name: streamml
    newName: registry.example.com/streamml
    newTag: "0.2.0"

# Any setting can go here as a variable. A change restarts the workers one at a time.
configMapGenerator:
  - name: streamml
    literals:
      - STREAMML_BOOTSTRAP_SERVERS=kafka:9092
      - STREAMML_LOG_FORMAT=json

labels:
  - pairs:
      app.kubernetes.io/name: streamml
    includeSelectors: true

resources:
  - workers.yaml
  - services.yaml
