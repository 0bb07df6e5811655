# Prometheus alerting rules for Freshet. They assume a scrape job named "freshet".
groups:
  - name: freshet
    rules:
      - alert: FreshetWorkerDown
        expr: up{job="freshet"} == 0 or freshet_ready == 0
        for: 2m
        labels: { severity: critical }
        annotations: { summary: "{{ $labels.instance }} is down, or cannot claim its tables" }
      - alert: FreshetTargetUnreachable
        expr: freshet_worker_target_reachable == 0
        for: 2m
        labels: { severity: critical }
        annotations: { summary: "{{ $labels.instance }} cannot write to PostgreSQL" }
      - alert: FreshetWorkerUnwell
        expr: freshet_worker_healthy == 0 and freshet_worker_target_reachable == 1
        for: 15m
        labels: { severity: warning }
        annotations: { summary: "{{ $labels.instance }} is unwell: run freshet status" }
      - alert: FreshetFlowUnassigned
        expr: freshet_worker_unassigned > 0
        for: 2m
        labels: { severity: critical }
        annotations: { summary: "No worker runs {{ $value }} of the sources and tables" }
      - alert: FreshetSourceUnwell
        expr: freshet_source_healthy == 0
        for: 2m
        labels: { severity: critical }
        annotations: { summary: "Source {{ $labels.source }} is unwell: run freshet status" }
      - alert: FreshetTableUnwell
        expr: freshet_table_healthy == 0
        for: 5m
        labels: { severity: warning }
        annotations: { summary: "Table {{ $labels.table }} is unwell: run freshet status" }
      - alert: FreshetTableLate
        expr: freshet_table_lag_seconds and freshet_table_late == 1
        for: 5m
        labels: { severity: warning }
        annotations: { summary: "Table {{ $labels.table }} is {{ $value | humanizeDuration }} behind" }
      - alert: FreshetBackupFailing
        expr: freshet_source_backup_failing == 1
        for: 15m
        labels: { severity: warning }
        annotations: { summary: "Source {{ $labels.source }} is not being backed up" }
      - alert: FreshetUpstreamFailing
        expr: freshet_source_upstream_failing == 1
        for: 15m
        labels: { severity: warning }
        annotations: { summary: "Source {{ $labels.source }} cannot be compared with its table" }
