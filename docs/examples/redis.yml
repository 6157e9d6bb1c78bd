elections:
  - name: sessions
    kind: redis
    username: skewwatch
    password_env: REDIS_PASSWORD
    sentinel: # the store; with no `members` it supplies them too
      master_name: main
      urls: ["redis://s1.example.net:26379", "redis://s2.example.net:26379", "redis://s3.example.net:26379"]
      username: skewwatch
      password_env: SENTINEL_PASSWORD
