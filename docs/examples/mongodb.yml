elections:
  - name: mongodb
    kind: mongodb # needs no login
    tls: { ca_file: ca.crt }
    members:
      - { name: mongodb-1, url: "mongodb://mongodb-1.example.net:27017" }
      - { name: mongodb-2, url: "mongodb://mongodb-2.example.net:27017" }
      - { name: mongodb-3, url: "mongodb://mongodb-3.example.net:27017" }
