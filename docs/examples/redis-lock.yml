# The application's nodes say what they believe, and a Redis key says who holds the lock.
elections:
  - name: search
    kind: http
    members:
      - { name: a, url: "http://a.example.net:8080/leader" }
      - { name: b, url: "http://b.example.net:8080/leader" }
    store:
      kind: redis
      url: redis://cache.example.net:6379
      username: skewwatch
      password_file: /etc/skewwatch/redis-password
      key: locks:search
