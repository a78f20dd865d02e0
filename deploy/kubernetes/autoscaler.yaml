apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: spasc
spec:
  scaleTargetRef:
    name: spasc
  minReplicaCount: 2
  # A worker beyond the number of shards would have nothing to do.
  maxReplicaCount: 4
  advanced:
    horizontalPodAutoscalerConfig:
      # A moved shard must be restored, which adds lag for a while. So move slowly.
      behavior:
        scaleUp:
          stabilizationWindowSeconds: 180
          policies: [{type: Pods, value: 1, periodSeconds: 300}]
        scaleDown:
          stabilizationWindowSeconds: 1800
          policies: [{type: Pods, value: 1, periodSeconds: 900}]
  triggers:
    - type: kafka
      metadata:
        # kustomization.yaml fills in the first three.
        bootstrapServers: SPASC_BROKERS
        consumerGroup: SPASC_GROUP
        topic: SPASC_FEATURES_TOPIC
        lagThreshold: "200000"
        offsetResetPolicy: earliest
