# An election that an application holds in etcd. With no members, only the lock itself is watched.
elections:
  - name: scheduler
    kind: http
    expected_members: 0
    store:
      kind: etcd
      url: http://etcd.example.net:2379
      username: skewwatch
      password_file: /etc/skewwatch/etcd-password
      election: /elections/scheduler
