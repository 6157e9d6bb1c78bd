# Routes for skewwatch's alerts. The receivers are empty: docs/alerting.md tells how to attach a pager.
route:
  receiver: tickets
  group_by: [alertname, cluster, election, store]
  group_wait: 30s
  group_interval: 5m
  # Far longer than the 15 minutes for which a finished overlap is held, so that it does not page again.
  repeat_interval: 4h
  routes:
    # A split brain waits for nothing, and each overlap is a page of its own.
    - matchers: ['alertname="MultipleLeaders"', 'severity="critical"']
      receiver: pager
      group_by: [alertname, cluster, election, overlap]
      group_wait: 0s
      group_interval: 1m
    - matchers: ['severity="critical"']
      receiver: pager
      group_wait: 5s
    # One fault raises several warnings, so those of one election or one store are one thread.
    - matchers: ['election!=""']
      group_by: [cluster, election]
    - matchers: ['store!=""']
      group_by: [cluster, store]

receivers:
  - name: pager
  - name: tickets

# No rule here has MultipleLeaders as its target. A clock alert is the likely cause of a split brain, not a reason to hide it.
inhibit_rules:
  - source_matchers: ['alertname="MultipleLeaders"']
    target_matchers: ['alertname!~"MultipleLeaders|Clock.*"', 'severity!="critical"']
    equal: [cluster, election]
  - source_matchers: ['alertname="ClockStep"', 'severity="critical"']
    target_matchers: ['alertname="ClockStep"', 'severity="warning"']
    equal: [cluster, host, instance]
  - source_matchers: ['alertname=~"LeaderUnknown|LeaderUnreachable"']
    target_matchers: ['alertname="ElectionUnderwatched"']
    equal: [cluster, election]
