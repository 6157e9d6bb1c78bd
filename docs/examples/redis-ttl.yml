ttl:
  - name: tokens
    kind: redis
    username: skewwatch
    password_env: REDIS_PASSWORD
    contract: { max_early: 0s, max_late: 1s }
    canary: { ttl: 30s } # leave this out, and nothing is written
    members: # the primary and every replica, in any order
      - { name: eu, url: "redis://eu.example.net:6379" }
      - { name: us, url: "redis://us.example.net:6379" }
      - { name: ap, url: "redis://ap.example.net:6379" }
