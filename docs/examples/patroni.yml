elections:
  - name: orders-db
    kind: patroni
    members: # named as in `patronictl list`
      - { name: db-1, url: "http://db-1.example.net:8008" }
      - { name: db-2, url: "http://db-2.example.net:8008" }
    store: # optional: who holds the leader lock
      kind: patroni
      url: http://db-2.example.net:8008
