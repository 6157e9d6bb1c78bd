# The application's nodes say what they believe, and the lease table says who should lead.
elections:
  - name: billing
    kind: http
    members:
      - { name: a, url: "http://a.example.net:8080/leader" }
      - { name: b, url: "http://b.example.net:8080/leader" }
    store:
      kind: postgres
      url: postgres://db.example.net:5432/app
      username: skewwatch
      password_file: /etc/skewwatch/postgres-password
      tls: { ca_file: /etc/skewwatch/postgres-ca.crt }
      query: |
        SELECT owner AS holder, extract(epoch FROM expires_at - now()) AS lease_left
        FROM leases WHERE name = 'billing'
