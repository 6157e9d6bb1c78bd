# Compares each server's private clock with this host's. Without `canary`, nothing is written.
ttl:
  - name: cache
    kind: memcached
    canary: { ttl: 10s }
    members:
      - { name: cache-1, url: "memcached://cache-1.example.net:11211" }
      - { name: cache-2, url: "memcached://cache-2.example.net:11211" }
