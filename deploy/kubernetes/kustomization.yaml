# Set the image and the brokers, then:  kubectl apply -k deploy/kubernetes
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - worker.yaml
  # Needs KEDA. Without it, drop this line and the replacements, and use `kubectl scale`.
  - autoscaler.yaml

images:
  - name: spasc-worker
    newName: registry.example.com/spasc-worker
    newTag: 0.1.0

# Any setting of `spasc run`. A change here restarts the workers, one at a time.
configMapGenerator:
  - name: spasc
    literals:
      - SPASC_BROKERS=kafka.example.com:9092
      - SPASC_GROUP=spasc
      - SPASC_FEATURES_TOPIC=features
      - SPASC_MEMORY_LIMIT=2GiB

# The autoscaler watches what the workers read.
replacements:
  - source: {kind: ConfigMap, name: spasc, fieldPath: data.SPASC_BROKERS}
    targets:
      - select: {kind: ScaledObject}
        fieldPaths: [spec.triggers.0.metadata.bootstrapServers]
  - source: {kind: ConfigMap, name: spasc, fieldPath: data.SPASC_GROUP}
    targets:
      - select: {kind: ScaledObject}
        fieldPaths: [spec.triggers.0.metadata.consumerGroup]
  - source: {kind: ConfigMap, name: spasc, fieldPath: data.SPASC_FEATURES_TOPIC}
    targets:
      - select: {kind: ScaledObject}
        fieldPaths: [spec.triggers.0.metadata.topic]
