# Prometheus alert rules for sorsa. Load this file with rule_files, or put its
# groups under the spec of a PrometheusRule. The first rule expects job="sorsa".
groups:
  - name: sorsa
    rules:
      - alert: SorsaDown
        expr: absent(sorsa_standby{job="sorsa"} == 0)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No instance of sorsa is active. Services keep running, but no commit is deployed.
      - alert: SorsaGitUnreachable
        expr: sorsa_git_reachable == 0 and sorsa_standby == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: sorsa cannot fetch. 'sorsa status' gives the reason.
      - alert: SorsaStalled
        expr: sorsa_stalled == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Git has commits that sorsa will not record. 'sorsa status' gives the reason.
      - alert: SorsaClusterUnreachable
        expr: sorsa_cluster_reachable == 0 and sorsa_standby == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: sorsa cannot watch the cluster, so no status is confirmed.
      - alert: SorsaOperatorStopped
        expr: sorsa_operator_stopped == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The operator has stopped. No change reaches a pod, and no status is confirmed.
      - alert: SorsaPruningFailed
        expr: sorsa_pruning_failed == 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: Old events are not being pruned, so the journal grows. 'sorsa status' says why.
      - alert: SorsaServicesObstructed
        expr: sorsa_services_flagged{flag="obstructed"} > 0 and ignoring (flag) sorsa_cluster_reachable == 1 and ignoring (flag) sorsa_operator_stopped == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Something keeps {{ $value }} services from running what Git says. 'sorsa services list' names it."
      - alert: SorsaServicesFailing
        expr: sorsa_services{lifecycle=~"Failed|Unavailable"} > 0 and ignoring (lifecycle) sorsa_standby == 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} services are {{ $labels.lifecycle }}. See 'sorsa services list'."
      - alert: SorsaServicesDifferFromGit
        expr: sorsa_services_flagged{flag=~"rolled-back|deletion-held|overridden"} > 0 and ignoring (flag) sorsa_standby == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} services are marked {{ $labels.flag }}, and stay so until someone acts."
      # Waiting for a window, a freeze or a bake is as planned, and sets off nothing.
      - alert: SorsaReleaseBlocked
        expr: sorsa_services_flagged{flag="blocked"} > 0 and ignoring (flag) sorsa_standby == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The changes of {{ $value }} services wait for something that has failed, as in a halt. See 'sorsa services list'."
      - alert: SorsaReleaseStuck
        expr: >-
          sum without (for) (sorsa_services_waiting{for=~"needs|wave"}) > 0 and sorsa_services_baking == 0 and sorsa_standby == 0
          and sum without (for) (sorsa_services_waiting{for=~"upstream|window|freeze"}) == 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} services have waited an hour for others, and nothing is baking. See 'sorsa commits list'."
      - alert: SorsaUpstreamUnreachable
        expr: sorsa_upstream_failed == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Changes wait because the environment before this one cannot be asked. 'sorsa status' says why.
      - alert: SorsaPromotionSlow
        expr: sorsa_services_waiting{for="upstream"} > 0 and ignoring (for) sorsa_standby == 0
        for: 24h
        labels: {severity: info}
        annotations:
          summary: Changes have waited a day for the environment before this one. See 'sorsa commits list'.
      - alert: SorsaRepositoryHasProblems
        expr: sorsa_problems > 0 and sorsa_standby == 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: The repository has invalid files. 'sorsa status' lists them.
      - alert: SorsaCommitFailed
        expr: increase(sorsa_commit_verdicts_total{verdict="failed"}[15m]) > 0
        labels: {severity: info}
        annotations:
          summary: A commit failed. See 'sorsa commits list'.
      - alert: SorsaDeploymentsSlow
        expr: histogram_quantile(0.9, rate(sorsa_commit_to_ready_seconds_bucket[6h])) > 600
        for: 30m
        labels: {severity: info}
        annotations:
          summary: One commit in ten takes over ten minutes to become Ready.
      - alert: SorsaDriftKeepsReturning
        expr: increase(sorsa_interventions_total{kind="drift-repaired"}[30m]) > 5
        labels: {severity: warning}
        annotations:
          summary: Something else keeps editing sorsa's resources. 'sorsa services history' names it.
      - alert: SorsaStatusesNotDelivered
        expr: sorsa_statuses_owed > 0 and increase(sorsa_forge_errors_total[15m]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The forge is not taking commit statuses. Deployments go on.
      - alert: SorsaNoticesNotDelivered
        expr: sorsa_receiver_failing == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The receiver {{ $labels.receiver }} is not taking notices. 'sorsa status' says why."
      - alert: SorsaQueueBackedUp
        expr: sorsa_queue_depth > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.queue }} queue has not been empty for half an hour."
