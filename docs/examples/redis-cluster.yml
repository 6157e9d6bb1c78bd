elections:
  - name: cache # each shard is watched as cache/slot-<n>
    kind: redis
    username: skewwatch
    password_env: REDIS_PASSWORD
    members: &nodes
      - { name: a1, url: "redis://a1.example.net:6379" }
      - { name: a2, url: "redis://a2.example.net:6379" }
      - { name: b1, url: "redis://b1.example.net:6379" }
      - { name: b2, url: "redis://b2.example.net:6379" }
ttl:
  - name: cache
    kind: redis
    username: skewwatch
    password_env: REDIS_PASSWORD
    canary: {} # one for each shard
    members: *nodes
