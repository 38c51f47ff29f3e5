# Each job is one cluster. Its targets are copies of the metrics service, so every rule folds them into one alert.
groups:
  - name: tickscale
    rules:
      - alert: TickscaleDown
        expr: absent(tickscale_snapshot_tick)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No tickscale answers Prometheus, so none of its other alerts can fire.

      - alert: TickscaleSnapshotOld
        expr: min by (job) (tickscale_snapshot_age_seconds) > 10
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The state-manager sends no snapshots. Nothing scales, and the gauges are withheld.

      - alert: TickscaleViewStale
        expr: max by (job) (tickscale_stale) == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The view of the cluster is stale, so nothing is launched or ended. `tickscale status` says why.

      - alert: TickscaleSchedulerSilent
        expr: max by (job) (tickscale_stale + tickscale_paused) == 0 unless min by (job) (tickscale_decision_age_seconds) <= 30
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No plan is accepted, so nothing scales. Check that the scheduler runs.

      - alert: TickscaleConfigRejected
        expr: max by (job) (tickscale_warnings{code="config_rejected"}) > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: The config was rejected, and the last good one stays. `tickscale status` names the line.

      # Between two rests a failing type's availability rises a little, so "equal to 0" would never hold for long.
      # After a single failure it passes 0.5 within six minutes.
      - alert: TickscaleTypeResting
        expr: max by (job, node_type) (tickscale_node_type_availability) < 0.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Node type {{ $labels.node_type }} keeps failing and resting. `tickscale status` gives the cloud's reason.

      # One miss may be one bad machine.
      - alert: TickscaleLaunchesMiss
        expr: max by (job, node_type) (increase(tickscale_misses_total[30m])) >= 2
        labels: {severity: warning}
        annotations:
          summary: Nodes of type {{ $labels.node_type }} die young, or work does not start on them. `tickscale status` says which.

      - alert: TickscaleDemandUnmet
        expr: max by (job, cause) (tickscale_unmet_requests) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} requests have been unmet as {{ $labels.cause }} for 15 minutes. `tickscale explain` says why."

      - alert: TickscaleTerminationStuck
        expr: max by (job) (tickscale_warnings{code="termination_stuck"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A machine that was ended still exists, and may still be paid for. `tickscale status` names it.

      - alert: TickscalePausedForLong
        expr: max by (job) (tickscale_paused) == 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: Scaling has been paused for an hour. `tickscale resume` ends the pause.
