# Prometheus rules, for a scrape job named "freshet".
groups:
  - name: freshet
    rules:
      - alert: FreshetWorkerDown
        expr: up{job="freshet"} == 0 or freshet_ready == 0
        for: 2m
        labels: { severity: critical }
        annotations: { summary: "{{ $labels.instance }} is down, or cannot claim its tables" }
      - alert: FreshetSourceUnwell
        expr: freshet_source_healthy == 0
        for: 2m
        labels: { severity: critical }
        annotations: { summary: "Source {{ $labels.source }} is unwell: run freshet status" }
      - alert: FreshetTableUnwell
        expr: freshet_table_healthy == 0 and freshet_table_paused == 0
        for: 5m
        labels: { severity: warning }
        annotations: { summary: "Table {{ $labels.table }} is unwell: run freshet status" }
      - alert: FreshetTableLate
        expr: freshet_table_lag_seconds > 2 * freshet_table_freshness_seconds + 5 and freshet_table_paused == 0
        for: 5m
        labels: { severity: warning }
        annotations: { summary: "Table {{ $labels.table }} is {{ $value | humanizeDuration }} behind" }
      - alert: FreshetBackupFailing
        expr: freshet_source_backup_failing == 1
        for: 15m
        labels: { severity: warning }
        annotations: { summary: "Source {{ $labels.source }} is not being backed up" }
