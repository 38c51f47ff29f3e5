# promtool test rules alerts_test.yml
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: a stale view fires once for two copies, and a short one does not
    interval: 1m
    input_series:
      - {series: 'tickscale_stale{job="a",instance="1"}', values: 0 1 0 1 1 1 0}
      - {series: 'tickscale_stale{job="a",instance="2"}', values: 0 1 0 1 1 1 0}
      - {series: 'tickscale_stale{job="b",instance="1"}', values: 0+0x6}
    alert_rule_test:
      - {eval_time: 4m, alertname: TickscaleViewStale, exp_alerts: []}
      - eval_time: 5m
        alertname: TickscaleViewStale
        exp_alerts:
          - exp_labels: {severity: critical, job: a}
            exp_annotations:
              summary: The view of the cluster is stale, so nothing is launched or ended. `tickscale status` says why.
      - {eval_time: 6m, alertname: TickscaleViewStale, exp_alerts: []}

  - name: an old snapshot fires only when no copy has a recent one
    interval: 1m
    input_series:
      - {series: 'tickscale_snapshot_age_seconds{job="a",instance="1"}', values: 60+60x5}
      - {series: 'tickscale_snapshot_age_seconds{job="a",instance="2"}', values: 1 1 1 30 90 1}
    alert_rule_test:
      - {eval_time: 2m, alertname: TickscaleSnapshotOld, exp_alerts: []}
      - eval_time: 4m
        alertname: TickscaleSnapshotOld
        exp_alerts:
          - exp_labels: {severity: critical, job: a}
            exp_annotations:
              summary: The state-manager sends no snapshots. Nothing scales, and the gauges are withheld.
      - {eval_time: 5m, alertname: TickscaleSnapshotOld, exp_alerts: []}

  - name: no tickscale was ever scraped
    interval: 1m
    input_series:
      - {series: 'up{job="ray"}', values: 1+0x2}
    alert_rule_test:
      - eval_time: 2m
        alertname: TickscaleDown
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No tickscale of this cluster answers Prometheus, so none of its other alerts can fire.

  - name: the only tickscale stops
    interval: 1m
    input_series:
      - {series: 'tickscale_snapshot_tick{job="a"}', values: 1 2 3 stale}
    alert_rule_test:
      - {eval_time: 4m, alertname: TickscaleDown, exp_alerts: []}
      - eval_time: 5m
        alertname: TickscaleDown
        exp_alerts:
          - exp_labels: {severity: critical, job: a}
            exp_annotations:
              summary: No tickscale of this cluster answers Prometheus, so none of its other alerts can fire.

  - name: a type that rests again and again fires, and one that fails once does not
    interval: 1m
    input_series:
      - {series: 'tickscale_node_type_availability{job="a",node_type="spot"}', values: 1 0 0.1 0 0 0.1 0 0 0 0 0.1 0 1}
      - {series: 'tickscale_node_type_availability{job="a",node_type="once"}', values: 1 0 0.05+0.1x9 1}
    alert_rule_test:
      - {eval_time: 10m, alertname: TickscaleTypeResting, exp_alerts: []}
      - eval_time: 11m
        alertname: TickscaleTypeResting
        exp_alerts:
          - exp_labels: {severity: warning, job: a, node_type: spot}
            exp_annotations:
              summary: Node type spot keeps failing and resting. `tickscale status` gives the cloud's reason.
      - {eval_time: 12m, alertname: TickscaleTypeResting, exp_alerts: []}

  - name: one miss is let pass, and a second fires
    interval: 1m
    input_series:
      - {series: 'tickscale_misses_total{job="a",node_type="spot"}', values: 0+0x30 1+0x4 3+0x40}
    alert_rule_test:
      - {eval_time: 34m, alertname: TickscaleLaunchesMiss, exp_alerts: []}
      - eval_time: 37m
        alertname: TickscaleLaunchesMiss
        exp_alerts:
          - exp_labels: {severity: warning, job: a, node_type: spot}
            exp_annotations:
              summary: Nodes of type spot die young, or work does not start on them. `tickscale status` says which.
      - {eval_time: 70m, alertname: TickscaleLaunchesMiss, exp_alerts: []}

  - name: demand that is unmet for long fires by cause
    interval: 1m
    input_series:
      - {series: 'tickscale_unmet_requests{job="a",cause="LIMIT"}', values: 0 7+0x15 0}
      - {series: 'tickscale_unmet_requests{job="a",cause="UNAVAILABLE"}', values: 3+0x9 0+0x7}
    alert_rule_test:
      - {eval_time: 15m, alertname: TickscaleDemandUnmet, exp_alerts: []}
      - eval_time: 16m
        alertname: TickscaleDemandUnmet
        exp_alerts:
          - exp_labels: {severity: warning, job: a, cause: LIMIT}
            exp_annotations:
              summary: 7 requests have been unmet as LIMIT for 15 minutes. `tickscale explain` says why.
      - {eval_time: 17m, alertname: TickscaleDemandUnmet, exp_alerts: []}

  - name: each warning fires its own alert
    interval: 1m
    input_series:
      - {series: 'tickscale_warnings{job="a",code="config_rejected"}', values: 0 1 1 0+0x3}
      - {series: 'tickscale_warnings{job="a",code="termination_stuck"}', values: 2+0x6}
    alert_rule_test:
      - {eval_time: 1m, alertname: TickscaleConfigRejected, exp_alerts: []}
      - eval_time: 2m
        alertname: TickscaleConfigRejected
        exp_alerts:
          - exp_labels: {severity: warning, job: a}
            exp_annotations:
              summary: The config was rejected, and the last good one stays. `tickscale status` names the line.
      - {eval_time: 5m, alertname: TickscaleConfigRejected, exp_alerts: []}
      - {eval_time: 4m, alertname: TickscaleTerminationStuck, exp_alerts: []}
      - eval_time: 5m
        alertname: TickscaleTerminationStuck
        exp_alerts:
          - exp_labels: {severity: warning, job: a}
            exp_annotations:
              summary: A machine that was ended still exists, and may still be paid for. `tickscale status` names it.

  - name: a scheduler that stops fires
    interval: 1m
    input_series:
      - {series: 'tickscale_stale{job="a"}', values: 0+0x5}
      - {series: 'tickscale_paused{job="a"}', values: 0+0x5}
      - {series: 'tickscale_decision_age_seconds{job="a"}', values: 1 1 50 110 170 1}
    alert_rule_test:
      - {eval_time: 3m, alertname: TickscaleSchedulerSilent, exp_alerts: []}
      - eval_time: 4m
        alertname: TickscaleSchedulerSilent
        exp_alerts:
          - exp_labels: {severity: critical, job: a}
            exp_annotations:
              summary: No plan is accepted, so nothing scales. Check that the scheduler runs.
      - {eval_time: 5m, alertname: TickscaleSchedulerSilent, exp_alerts: []}

  - name: a scheduler that never ran fires
    interval: 1m
    input_series:
      - {series: 'tickscale_stale{job="a"}', values: 0+0x2}
      - {series: 'tickscale_paused{job="a"}', values: 0+0x2}
    alert_rule_test:
      - eval_time: 2m
        alertname: TickscaleSchedulerSilent
        exp_alerts:
          - exp_labels: {severity: critical, job: a}
            exp_annotations:
              summary: No plan is accepted, so nothing scales. Check that the scheduler runs.

  - name: a pause is no silent scheduler, and fires after an hour
    interval: 1m
    input_series:
      - {series: 'tickscale_stale{job="a"}', values: 0+0x60}
      - {series: 'tickscale_paused{job="a"}', values: 1+0x60}
      - {series: 'tickscale_decision_age_seconds{job="a"}', values: 0+60x60}
    alert_rule_test:
      - {eval_time: 30m, alertname: TickscaleSchedulerSilent, exp_alerts: []}
      - {eval_time: 59m, alertname: TickscalePausedForLong, exp_alerts: []}
      - eval_time: 60m
        alertname: TickscalePausedForLong
        exp_alerts:
          - exp_labels: {severity: warning, job: a}
            exp_annotations:
              summary: Scaling has been paused for an hour. `tickscale resume` ends the pause.

  - name: of two clusters in two jobs, one is down
    interval: 1m
    input_series:
      - {series: 'tickscale_snapshot_tick{job="a",instance="1"}', values: 1+1x6}
      - {series: 'tickscale_snapshot_tick{job="b",instance="2"}', values: 1 2 stale}
      - {series: 'tickscale_cluster_info{job="b",instance="2",cluster_name="two",ledger="y"}', values: 1 1 stale}
      - {series: 'up{job="tickscale-never",instance="3"}', values: 0+0x6}
    alert_rule_test:
      - eval_time: 4m
        alertname: TickscaleDown
        exp_alerts:
          - {exp_labels: {severity: critical, job: b, cluster_name: two}, exp_annotations: &down {
              summary: "No tickscale of this cluster answers Prometheus, so none of its other alerts can fire."}}
          - {exp_labels: {severity: critical, job: tickscale-never}, exp_annotations: *down}

  - name: under Ray's job, one cluster leaves the discovery, one is down beside its namesake, one loses a copy, and one gets a new head
    interval: 1m
    input_series:
      - {series: 'tickscale_snapshot_tick{job="ray",instance="1"}', values: 1+1x6}
      - {series: 'tickscale_cluster_info{job="ray",instance="1",cluster_name="default",ledger="a"}', values: 1+0x6}
      - {series: 'tickscale_cluster_info{job="ray",instance="2",cluster_name="default",ledger="b"}', values: 1 1 stale}
      - {series: 'up{job="ray",instance="2"}', values: 1 1 0+0x4}
      - {series: 'tickscale_cluster_info{job="ray",instance="3",cluster_name="left",ledger="c"}', values: 1 1 stale}
      - {series: 'tickscale_cluster_info{job="ray",instance="4",cluster_name="twice",ledger="d"}', values: 1+0x6}
      - {series: 'tickscale_cluster_info{job="ray",instance="5",cluster_name="twice",ledger="d"}', values: 1 1 stale}
      - {series: 'up{job="ray",instance="5"}', values: 1 1 0+0x4}
      - {series: 'tickscale_cluster_info{job="ray",instance="6",cluster_name="moved",ledger="e"}', values: 1 1 stale}
      - {series: 'tickscale_cluster_info{job="ray",instance="7",cluster_name="moved",ledger="f"}', values: _ _ _ 1+0x3}
      - {series: 'up{job="ray",instance="a-raylet"}', values: 0+0x6}
    alert_rule_test:
      - eval_time: 4m
        alertname: TickscaleDown
        exp_alerts:
          - {exp_labels: {severity: critical, job: ray, cluster_name: default}, exp_annotations: *down}
          - {exp_labels: {severity: critical, job: ray, cluster_name: left}, exp_annotations: *down}

  - name: under Ray's job, a healthy cluster hides neither the silent scheduler nor the old snapshot of another
    interval: 1m
    input_series:
      - {series: 'tickscale_cluster_info{job="ray",instance="1",cluster_name="default",ledger="a"}', values: 1+0x2}
      - {series: 'tickscale_cluster_info{job="ray",instance="2",cluster_name="default",ledger="b"}', values: 1+0x2}
      - {series: 'tickscale_cluster_info{job="ray",instance="3",cluster_name="old",ledger="c"}', values: 1+0x2}
      - {series: 'tickscale_stale{job="ray",instance="1"}', values: 0+0x2}
      - {series: 'tickscale_stale{job="ray",instance="2"}', values: 0+0x2}
      - {series: 'tickscale_paused{job="ray",instance="1"}', values: 0+0x2}
      - {series: 'tickscale_paused{job="ray",instance="2"}', values: 0+0x2}
      - {series: 'tickscale_decision_age_seconds{job="ray",instance="1"}', values: 1+0x2}
      - {series: 'tickscale_decision_age_seconds{job="ray",instance="2"}', values: 60+60x2}
      - {series: 'tickscale_snapshot_age_seconds{job="ray",instance="1"}', values: 1+0x2}
      - {series: 'tickscale_snapshot_age_seconds{job="ray",instance="3"}', values: 60+60x2}
    alert_rule_test:
      - eval_time: 2m
        alertname: TickscaleSchedulerSilent
        exp_alerts:
          - exp_labels: {severity: critical, job: ray, cluster_name: default, ledger: b}
            exp_annotations:
              summary: No plan is accepted, so nothing scales. Check that the scheduler runs.
      - eval_time: 2m
        alertname: TickscaleSnapshotOld
        exp_alerts:
          - exp_labels: {severity: critical, job: ray, cluster_name: old, ledger: c}
            exp_annotations:
              summary: The state-manager sends no snapshots. Nothing scales, and the gauges are withheld.

  - name: a history that fails for long fires
    interval: 1m
    input_series:
      - {series: 'tickscale_history_failing{job="a"}', values: 1 0 1+0x5}
    alert_rule_test:
      - {eval_time: 6m, alertname: TickscaleHistoryFailing, exp_alerts: []}
      - eval_time: 7m
        alertname: TickscaleHistoryFailing
        exp_alerts:
          - exp_labels: {severity: warning, job: a}
            exp_annotations:
              summary: The history is not being stored, though scaling goes on. The status page says why.

  - name: spend that leaps fires, and so does stranded cost of 40% but not of 20%
    interval: 1m
    input_series:
      - {series: 'tickscale_cost_total{job="a",instance="1",use="work"}', values: 0+0.4x480 192+4x90}
      - {series: 'tickscale_cost_total{job="a",instance="1",use="stranded"}', values: 0+0.1x570}
      - {series: 'tickscale_cost_total{job="b",instance="2",use="work"}', values: 0+0.3x570}
      - {series: 'tickscale_cost_total{job="b",instance="2",use="stranded"}', values: 0+0.2x570}
    alert_rule_test:
      - {eval_time: 8h, alertname: TickscaleSpendHigh, exp_alerts: []}
      - eval_time: 9h
        alertname: TickscaleSpendHigh
        exp_alerts:
          - exp_labels: {severity: warning, job: a}
            exp_annotations:
              summary: The last hour cost more than twice the dearest hour of the week before. `tickscale cost --since 1h` says who spent it.
      - {eval_time: 2h, alertname: TickscaleStrandedHigh, exp_alerts: []}
      - eval_time: 4h
        alertname: TickscaleStrandedHigh
        exp_alerts:
          - exp_labels: {severity: warning, job: b}
            exp_annotations:
              summary: Over 30% of the bill goes on the unused part of busy nodes. `tickscale explain` says why they stay.
