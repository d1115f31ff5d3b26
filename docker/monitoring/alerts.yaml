# Prometheus alert rules for workers that are scraped as the job `streamml`. See docs/guide/kubernetes.md.
groups:
  - name: streamml-workers
    rules:
      - alert: StreammlWorkerDown
        expr: up{job="streamml"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} does not answer. Its last log line says why it stopped."

      - alert: StreammlNoWorkerReady
        expr: absent(streamml_state{state="ready"} == 1)
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: No worker is ready, so no document is being tagged.

      - alert: StreammlWorkerStuck
        expr: time() - streamml_heartbeat_timestamp_seconds > 120 and ignoring (state) streamml_state{state="ready"} == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has stopped working. Restart it."

      - alert: StreammlKafkaUnreachable
        expr: streamml_kafka_connected == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} is waiting for Kafka."

      - alert: StreammlWritesBlocked
        expr: streamml_unsent_wait_seconds > 60
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Kafka is not acknowledging the writes of {{ $labels.instance }}."

      - alert: StreammlRegistryUnreachable
        expr: streamml_registry_waiting == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} is waiting for the schema registry."

      - alert: StreammlFallingBehind
        expr: streamml_lag_records{topic="documents"} > 10000
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has more than 10,000 documents to read."

      - alert: StreammlDeadLetters
        expr: rate(streamml_dead_letters_total[10m]) > 0.01 * rate(streamml_predictions_total[10m])
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot use over 1% of its input. Its dashboard lists the reasons."

  - name: streamml-model
    rules:
      - alert: StreammlAccuracyFell
        expr: increase(streamml_alerts_total{kind="accuracy"}[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: "Accuracy fell on {{ $labels.instance }}. Its log names the time."

      - alert: StreammlUnusualLabels
        expr: streamml_alert_active{kind="labels"} == 1
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is being taught unusual labels. If they are wrong, rebuild without them."

      - alert: StreammlPredictionsChanged
        expr: streamml_alert_active{kind="predictions"} == 1
        labels: {severity: warning}
        annotations:
          summary: "The number or the mix of tags from {{ $labels.instance }} has jumped."

      - alert: StreammlStrayLabels
        expr: streamml_labels - streamml_labels offset 1h > 1000 and streamml_labels offset 1h > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} met over 1,000 new labels in an hour. Check the label field."

      - alert: StreammlLabelsRefused
        expr: increase(streamml_emptied_sets_total[1h]) > 100
        labels: {severity: warning}
        annotations:
          summary: "The label rules of {{ $labels.instance }} leave nothing of many label sets. Check their spelling."
