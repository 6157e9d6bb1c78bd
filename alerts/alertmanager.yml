# Routes for skewwatch's alerts. The receivers are empty: docs/alerting.md tells how to attach a pager.
route:
  receiver: tickets
  group_by: [alertname, cluster, election, store]
  group_wait: 30s
  group_interval: 5m
  repeat_interval: 4h
  routes:
    # A split brain waits for nothing.
    - matchers: ['alertname="MultipleLeaders"']
      receiver: pager
      group_wait: 0s
      group_interval: 1m
      repeat_interval: 10m
    - matchers: ['severity="critical"']
      receiver: pager
      group_wait: 5s

receivers:
  - name: pager
  - name: tickets

# No rule here has MultipleLeaders as its target. A clock alert is the likely cause of a split brain, not a reason to hide it.
inhibit_rules:
  - source_matchers: ['alertname="ClockStep"', 'severity="critical"']
    target_matchers: ['alertname="ClockStep"', 'severity="warning"']
    equal: [cluster, host, instance]
  - source_matchers: ['alertname=~"LeaderUnknown|LeaderUnreachable"']
    target_matchers: ['alertname="ElectionUnderwatched"']
    equal: [cluster, election]
