ttl:
  - name: sessions
    kind: mongodb
    username: skewwatch # its role: find, insert, remove and listIndexes on skewwatch.canary
    password_file: mongodb-password
    tls: { ca_file: ca.crt }
    canary: { ttl: 60s }
    members:
      - { name: mongodb-1, url: "mongodb://mongodb-1.example.net:27017" }
      - { name: mongodb-2, url: "mongodb://mongodb-2.example.net:27017" }
      - { name: mongodb-3, url: "mongodb://mongodb-3.example.net:27017" }
