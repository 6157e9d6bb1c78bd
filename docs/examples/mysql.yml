elections:
  - name: orders-db
    kind: mysql
    username: skewwatch
    password_file: /etc/skewwatch/mysql-password
    tls: { ca_file: /etc/skewwatch/mysql-ca.crt }
    members:
      - { name: db-1, url: "mysql://db-1.example.net:3306" }
      - { name: db-2, url: "mysql://db-2.example.net:3306" }
