elections:
  - name: zookeeper
    kind: zookeeper
    tls: { ca_file: ca.crt, cert_file: client.crt, key_file: client.key }
    members: # without TLS: tcp://zookeeper-1.example.net:2181, and no tls key
      - { name: zookeeper-1, url: "tls://zookeeper-1.example.net:2281" }
      - { name: zookeeper-2, url: "tls://zookeeper-2.example.net:2281" }
      - { name: zookeeper-3, url: "tls://zookeeper-3.example.net:2281" }
