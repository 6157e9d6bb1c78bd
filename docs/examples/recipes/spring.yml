elections:
  - name: reports
    kind: http
    match: { field: leaderElection.isLeader }
    absent: follower # the field is left out while no leader is known
    interval: 1s
    members:
      - { name: reports-0, url: "http://reports-0.reports:8080/actuator/info" }
      - { name: reports-1, url: "http://reports-1.reports:8080/actuator/info" }
