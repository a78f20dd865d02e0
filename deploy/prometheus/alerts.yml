# Each Prometheus job is one consumer group. Workers' counters are summed before they are divided,
# so a quiet worker weighs no more than its traffic.
groups:
  - name: spasc-learning
    interval: 1m
    rules:
      - alert: SpascAccuracyDrop
        expr: |
          (
              sum by (job) (rate(spasc_scored_correct_total[1d]))
            / sum by (job) (rate(spasc_scored_total[1d]))
            - sum by (job) (rate(spasc_scored_correct_total[30m]))
            / sum by (job) (rate(spasc_scored_total[30m]))
          ) > 0.1
          and sum by (job) (increase(spasc_scored_total[30m])) >= 200
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.job }}: accuracy is {{ $value | humanizePercentage }} under its level for the day.'
          action: If the baseline fell too, the labels changed. If not, look for a producer that changed its features.

      - alert: SpascRecallDrop
        # A rare class can be missed altogether while accuracy hardly moves.
        expr: |
          (
              sum by (job, class) (rate(spasc_class_correct_total[1d]))
            / sum by (job, class) (rate(spasc_class_labels_total[1d]))
            - sum by (job, class) (rate(spasc_class_correct_total[1h]))
            / sum by (job, class) (rate(spasc_class_labels_total[1h]))
          ) > 0.3
          and sum by (job, class) (increase(spasc_class_labels_total[1h])) >= 50
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.job }}: recall of one class is {{ $value | humanizePercentage }} under its level for the day.'
          action: The class label of this alert names it. Look at its recent events for a new pattern, and at its labels for a bad batch.

      - alert: SpascOneSidedLabels
        expr: |
          (
              max by (job) (sum by (job, class) (rate(spasc_class_labels_total[1h])))
            / sum by (job) (rate(spasc_scored_total[1h]))
          ) > 0.99
          and sum by (job) (increase(spasc_scored_total[1h])) >= 100
          and sum by (job) (increase(spasc_labels_total{outcome="assumed"}[1h])) == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.job }}: {{ $value | humanizePercentage }} of labels are of one class, so accuracy means little.'
          action: If only that class is ever reported, start a group with --default-label for the other. If both are, silence this.

      - alert: SpascLabelsStopped
        expr: |
          sum by (job) (increase(spasc_labels_total{outcome!="assumed"}[1h])) == 0
          and sum by (job) (increase(spasc_labels_total{outcome!="assumed"}[7d])) >= 1000
          and sum by (job) (increase(spasc_predictions_total[1h])) >= 100
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.job }}: events arrive, but no label has for an hour.'
          action: Check the producer of the labels topic. Predictions go on, from models that no longer get labels.

      - alert: SpascLabelsUnmatched
        expr: |
          (
              sum by (job) (rate(spasc_labels_total{outcome="unmatched"}[30m]))
            / sum by (job) (rate(spasc_labels_total[30m]))
          ) > 0.1
          and sum by (job) (increase(spasc_labels_total{outcome="unmatched"}[30m])) >= 20
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.job }}: {{ $value | humanizePercentage }} of labels find no event.'
          action: Compare the ids in the dead letters with those of the feature events. If they agree, raise --label-wait.

      - alert: SpascDriftStorm
        # Counted for each prediction, so that a busy hour is no storm.
        expr: |
          (
              sum by (job) (rate(spasc_drift_events_total[15m]))
            / sum by (job) (rate(spasc_predictions_total[15m]))
          ) / (
              sum by (job) (rate(spasc_drift_events_total[1d]))
            / sum by (job) (rate(spasc_predictions_total[1d]))
          ) > 4
          and sum by (job) (increase(spasc_drift_events_total[15m])) >= 50
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.job }}: streams drift {{ $value | humanize }} times as often as is usual for the day.'
          action: Many streams at once point to one cause upstream. Look for a release that changed units, columns or labels.

  - name: spasc-running
    interval: 1m
    rules:
      - alert: SpascDeadLetters
        expr: sum by (job, reason) (increase(spasc_dead_letters_total{reason!="unmatched"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.job }}: records are refused as {{ $labels.reason }}.'
          action: Read the detail header in the dead letters topic, mend the producer, and send the records again.

      - alert: SpascLag
        expr: |
          sum by (job) (spasc_consumer_lag) > 1000
          and sum by (job) (spasc_consumer_lag) > 60 * sum by (job) (rate(spasc_predictions_total[5m]))
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: '{{ $labels.job }}: {{ $value | humanize }} records wait, which is over a minute of work.'
          action: Add workers, up to one for each shard. If one worker has all the lag, look for a hot stream.

      - alert: SpascWorkerStuck
        expr: timestamp(spasc_last_turn_timestamp_seconds) - spasc_last_turn_timestamp_seconds > 60
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: '{{ $labels.instance }}: the loop has not turned for {{ $value | humanizeDuration }}.'
          action: Read its log and check that it reaches the brokers, then restart it. A restart loses nothing.

      - alert: SpascRestoreSlow
        expr: spasc_shards_restoring > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.instance }} has been restoring shards for half an hour.'
          action: Look for workers that keep joining and leaving, and check that the brokers compact the state topic.

      - alert: SpascWorkerDown
        expr: up{job=~"spasc.*"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.instance }} does not answer scrapes.'
          action: Read the last line of its log, which names the cause. Other workers take over its shards.

      - alert: SpascNoWorkers
        expr: (sum(up{job=~"spasc.*"}) or vector(0)) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No worker answers.
          action: Start the workers. Events wait in Kafka for as long as the input topics keep them.
