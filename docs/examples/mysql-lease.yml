# The application's nodes say what they believe, and the lease table says who should lead.
elections:
  - name: billing
    kind: http
    members:
      - { name: a, url: "http://a.example.net:8080/leader" }
      - { name: b, url: "http://b.example.net:8080/leader" }
    store:
      kind: mysql
      url: mysql://db.example.net:3306/app
      username: skewwatch
      password_file: /etc/skewwatch/mysql-password
      tls: { ca_file: /etc/skewwatch/mysql-ca.crt }
      query: |
        SELECT owner AS holder, TIMESTAMPDIFF(MICROSECOND, NOW(6), expires_at) / 1e6 AS lease_left
        FROM leases WHERE name = 'billing'
