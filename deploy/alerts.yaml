groups:
  - name: gateformer
    rules:
      - alert: GateFormerDown
        expr: absent(up{job="gateformer"} == 1)
        for: 1m
        labels: {severity: page}
        annotations:
          summary: No instance answers.

      - alert: GateFormerStoreDown
        expr: min(gateformer_store_up) == 0
        for: 1m
        labels: {severity: page}
        annotations:
          summary: The store is down or full. Workers rank from memory, and writes are refused.

      - alert: GateFormerStoreReadOnly
        expr: max(gateformer_store_read_only) == 1
        for: 2m
        labels: {severity: page}
        annotations:
          summary: A worker's Redis is a read-only replica, so its writes are refused. Name the primary.

      - alert: GateFormerStoreLostData
        expr: sum(increase(gateformer_store_refills_total[1h])) > 0
        labels: {severity: page}
        annotations:
          summary: Redis was emptied. Articles, pins and rails are back; restore events from a backup.

      - alert: GateFormerRetentionHeld
        expr: max(gateformer_retention_held) == 1
        labels: {severity: page}
        annotations:
          summary: The clock has jumped, or the service was stopped for long. Check the clock; in three days, old data goes.

      - alert: GateFormerErrors
        expr: >-
          sum(rate(gateformer_requests_total{status=~"5.."}[5m]))
          / sum(rate(gateformer_requests_total[5m])) > 0.01
        for: 5m
        labels: {severity: page}
        annotations:
          summary: Over 1% of requests get a 5xx.

      - alert: GateFormerRefusing
        expr: >-
          sum(rate(gateformer_refused_total[5m]))
          / sum(rate(gateformer_requests_total[5m])) > 0.01
        for: 5m
        labels: {severity: page}
        annotations:
          summary: Over 1% of requests get a 429. Add workers or instances.

      - alert: GateFormerDegraded
        expr: >-
          sum by (reason) (rate(gateformer_degraded_total{reason!~"too_few_keyword_matches|no_client_address"}[5m]))
          / scalar(sum(rate(gateformer_requests_total{route=~"(/public)?/recommend|/public/rails/.+"}[5m]))) > 0.05
        for: 10m
        labels: {severity: ticket}
        annotations:
          summary: "Over 5% of answers use the fallback {{ $labels.reason }}."

      - alert: GateFormerNoClientAddress
        expr: sum(rate(gateformer_degraded_total{reason="no_client_address"}[5m])) > 0
        for: 30m
        labels: {severity: ticket}
        annotations:
          summary: Browsers' events come with no address, so one caller can pose as many. Check the proxy and --trusted-proxies.

      - alert: GateFormerSlow
        expr: >-
          histogram_quantile(0.99, sum by (le)
          (rate(gateformer_request_seconds_bucket{route=~"(/public)?/recommend|/public/rails/.+"}[5m]))) > 0.25
        for: 10m
        labels: {severity: ticket}
        annotations:
          summary: The p99 of /recommend and the public rails is over 250 ms.

      - alert: GateFormerPromotionRefused
        expr: sum(increase(gateformer_model_switches_total{result="refused"}[1h])) > 0
        labels: {severity: ticket}
        annotations:
          summary: A worker could not load the current version. Its log says why.

      - alert: GateFormerMixedVersions
        expr: count(max by (version) (gateformer_model_info) == 1) > 1
        for: 30m
        labels: {severity: ticket}
        annotations:
          summary: Workers have served different versions for half an hour.

      - alert: GateFormerStoreUnsafe
        expr: max(gateformer_store_unsafe_settings) > 0
        for: 10m
        labels: {severity: ticket}
        annotations:
          summary: Redis is set up so that it can lose a write. The start-up log names the setting.

      - alert: GateFormerBrokenReporting
        expr: max(gateformer_broken_rails) > 0
        for: 30m
        labels: {severity: ticket}
        annotations:
          summary: A rail's impressions or clicks are missing, so it teaches nothing. See GET /feed.

      - alert: GateFormerRetrainFailed
        expr: max(gateformer_retrain_last_result{result="failed"}) == 1
        labels: {severity: ticket}
        annotations:
          summary: The last retrain failed, and the model is unchanged. Its log says why.

      - alert: GateFormerRetrainStale
        expr: max(gateformer_retrain_age_seconds) > 2 * (max(gateformer_retrain_interval_seconds) > 0)
        for: 30m
        labels: {severity: ticket}
        annotations:
          summary: No retrain has succeeded for two intervals, or none has ever started.

      - alert: GateFormerJobFailed
        expr: max by (name) (gateformer_job_trouble{state="failed", name!="retrain"}) == 1
        for: 15m
        labels: {severity: ticket}
        annotations:
          summary: "The job {{ $labels.name }} is failing. The console and the log say why."

      - alert: GateFormerJobLate
        expr: max by (name) (gateformer_job_trouble{state="late"}) == 1
        for: 15m
        labels: {severity: ticket}
        annotations:
          summary: "The job {{ $labels.name }} has not succeeded for over two intervals. It hangs, or cannot start."

      - alert: GateFormerSourceQuiet
        expr: max by (name) (gateformer_job_trouble{state="quiet"}) == 1
        for: 15m
        labels: {severity: ticket}
        annotations:
          summary: "{{ $labels.name }} answers, but has had no new story for far longer than usual."
