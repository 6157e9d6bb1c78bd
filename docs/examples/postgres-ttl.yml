ttl:
  - name: sessions
    kind: postgres
    username: skewwatch
    password_file: /etc/skewwatch/postgres-password
    tls: { ca_file: /etc/skewwatch/postgres-ca.crt }
    canary: { ttl: 5s } # leave this out, and nothing is written
    members:
      - { name: db-1, url: "postgres://db-1.example.net:5432/app" }
      - { name: db-2, url: "postgres://db-2.example.net:5432/app" }
