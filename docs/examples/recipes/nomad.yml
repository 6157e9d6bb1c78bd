elections:
  - name: nomad
    kind: http
    match: { field: stats.raft.state, equals: Leader, term_field: stats.raft.term }
    fenced: true
    resigns_within: 1m
    interval: 1s
    expected_members: 3
    members:
      - { name: nomad-1, url: "http://nomad-1:4646/v1/agent/self" }
      - { name: nomad-2, url: "http://nomad-2:4646/v1/agent/self" }
      - { name: nomad-3, url: "http://nomad-3:4646/v1/agent/self" }
