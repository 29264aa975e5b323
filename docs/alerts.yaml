# Example Prometheus rules. They serve for /metrics, a text file and a Pushgateway alike: each
# compares a timestamp with time(), so it fires even when the metrics are no longer updated.
groups:
  - name: refresher
    rules:
      - alert: RefresherTableLate
        expr: >
          time() > refresher_table_deadline_timestamp_seconds
          unless ignoring (state) refresher_table_state{state="suspended"} == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.table }} is older than it may be"
          description: "Run `refresher status` for the cause and its fix."

      - alert: RefresherJobStopped
        expr: time() > refresher_run_deadline_timestamp_seconds
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The job has missed its firings"
          description: "Check cron, the CronJob or serve, and read the job's log."

      - alert: RefresherTableFailing
        expr: refresher_table_consecutive_failures >= 2
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.table }} failed {{ $value }} times in a row"
          description: "Run `refresher history --failed` for the errors."

      - alert: RefresherMetricsMissing
        expr: absent(refresher_last_run_timestamp_seconds)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "No run has been reported"

      # These two are for serve alone.
      - alert: RefresherConfigRefused
        expr: refresher_config_valid == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "An edit was refused, and the earlier definitions are in use"
          description: "Run `refresher validate`."

      - alert: RefresherCannotReachLake
        expr: refresher_status_current == 0 or refresher_last_run_ok == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The catalog or the storage cannot be used"
          description: "Run `refresher doctor`."
