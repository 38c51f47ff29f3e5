# One job may scrape several clusters, as Ray's own discovery does, and one cluster may have several copies of the
# metrics service. So each rule joins its targets with their clusters, and raises one alert for each cluster.
groups:
  - name: tickscale
    rules:
      # A target that has not named its cluster yet counts with its job.
      - record: tickscale:cluster
        expr: >-
          group by (job, instance, cluster_name, ledger) (tickscale_cluster_info)
          or on (job, instance) group by (job, instance) ({__name__=~"tickscale_.+"})

      # In order: a cluster of the last day that is gone; a target that is down, of a cluster that no other target shows;
      # a job that had a tickscale and has none; a job that is named for one and never answered; and nothing at all.
      - alert: TickscaleDown
        expr: >-
          (
            group by (job, cluster_name) (
              last_over_time(tickscale_cluster_info[1d])
              unless on (job, cluster_name) tickscale_cluster_info unless on (job, ledger) tickscale_cluster_info
            )
            or group by (job, cluster_name) (
              (last_over_time(tickscale_cluster_info[1d]) and on (job, instance) up == 0)
              unless on (job, ledger) tickscale_cluster_info
            )
            or on (job) group by (job) (last_over_time(tickscale_snapshot_tick[1d]) unless on (job) tickscale_snapshot_tick)
            or on (job) (max by (job) (up{job=~"tickscale.*", job!="tickscale-services"}) == 0) + 1
          )
          or on () absent(tickscale_snapshot_tick)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No tickscale of this cluster answers Prometheus, so none of its other alerts can fire.

      - alert: TickscaleSnapshotOld
        expr: >-
          min by (job, cluster_name, ledger) (tickscale_snapshot_age_seconds
            * on (job, instance) group_left (cluster_name, ledger) tickscale:cluster) > 10
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The state-manager sends no snapshots. Nothing scales, and the gauges are withheld.

      - alert: TickscaleViewStale
        expr: >-
          max by (job, cluster_name, ledger) (tickscale_stale
            * on (job, instance) group_left (cluster_name, ledger) tickscale:cluster) == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The view of the cluster is stale, so nothing is launched or ended. `tickscale status` says why.

      - alert: TickscaleSchedulerSilent
        expr: >-
          max by (job, cluster_name, ledger) ((tickscale_stale + tickscale_paused)
            * on (job, instance) group_left (cluster_name, ledger) tickscale:cluster) == 0
          unless min by (job, cluster_name, ledger) (tickscale_decision_age_seconds
            * on (job, instance) group_left (cluster_name, ledger) tickscale:cluster) <= 30
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No plan is accepted, so nothing scales. Check that the scheduler runs.

      - alert: TickscaleConfigRejected
        expr: >-
          max by (job, cluster_name, ledger) (tickscale_warnings{code="config_rejected"}
            * on (job, instance) group_left (cluster_name, ledger) tickscale:cluster) > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: The config was rejected, and the last good one stays. `tickscale status` names the line.

      # Between two rests a failing type's availability rises a little, so "equal to 0" would never hold for long.
      # After a single failure it passes 0.5 within six minutes.
      - alert: TickscaleTypeResting
        expr: >-
          max by (job, cluster_name, ledger, node_type) (tickscale_node_type_availability
            * on (job, instance) group_left (cluster_name, ledger) tickscale:cluster) < 0.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Node type {{ $labels.node_type }} keeps failing and resting. `tickscale status` gives the cloud's reason.

      # One miss may be one bad machine.
      - alert: TickscaleLaunchesMiss
        expr: >-
          max by (job, cluster_name, ledger, node_type) (increase(tickscale_misses_total[30m])
            * on (job, instance) group_left (cluster_name, ledger) tickscale:cluster) >= 2
        labels: {severity: warning}
        annotations:
          summary: Nodes of type {{ $labels.node_type }} die young, or work does not start on them. `tickscale status` says which.

      - alert: TickscaleDemandUnmet
        expr: >-
          max by (job, cluster_name, ledger, cause) (tickscale_unmet_requests
            * on (job, instance) group_left (cluster_name, ledger) tickscale:cluster) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} requests have been unmet as {{ $labels.cause }} for 15 minutes. `tickscale explain` says why."

      - alert: TickscaleTerminationStuck
        expr: >-
          max by (job, cluster_name, ledger) (tickscale_warnings{code="termination_stuck"}
            * on (job, instance) group_left (cluster_name, ledger) tickscale:cluster) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A machine that was ended still exists, and may still be paid for. `tickscale status` names it.

      - alert: TickscalePausedForLong
        expr: >-
          max by (job, cluster_name, ledger) (tickscale_paused
            * on (job, instance) group_left (cluster_name, ledger) tickscale:cluster) == 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: Scaling has been paused for an hour. `tickscale resume` ends the pause.

      - alert: TickscaleHistoryFailing
        expr: >-
          max by (job, cluster_name, ledger) (tickscale_history_failing
            * on (job, instance) group_left (cluster_name, ledger) tickscale:cluster) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The history is not being stored, though scaling goes on. The status page says why.

      # Copies count the same cost, so one stands for all.
      - record: tickscale:cost:increase1h
        expr: >-
          max by (job, cluster_name, ledger, use) (sum by (job, instance, use) (increase(tickscale_cost_total[1h]))
            * on (job, instance) group_left (cluster_name, ledger) tickscale:cluster)

      # The floor of 1 an hour keeps a small cluster quiet. Set it to a sum that matters to you.
      - alert: TickscaleSpendHigh
        expr: >-
          sum without (use) (tickscale:cost:increase1h) > 1
          and sum without (use) (tickscale:cost:increase1h) > 2 * max_over_time(sum without (use) (tickscale:cost:increase1h)[7d:15m] offset 6h)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The last hour cost more than twice the dearest hour of the week before. `tickscale cost --since 1h` says who spent it.

      - alert: TickscaleStrandedHigh
        expr: >-
          sum without (use) (tickscale:cost:increase1h{use="stranded"}) > 1
          and sum without (use) (tickscale:cost:increase1h{use="stranded"}) > 0.3 * sum without (use) (tickscale:cost:increase1h)
        for: 3h
        labels: {severity: warning}
        annotations:
          summary: Over 30% of the bill goes on the unused part of busy nodes. `tickscale explain` says why they stay.
