ttl:
  - name: leases
    kind: etcd
    username: skewwatch # its role: readwrite on the prefix /skewwatch/canary/
    password_file: etcd-password
    tls: { ca_file: ca.crt }
    canary: { ttl: 30s }
    members:
      - { name: etcd-1, url: "https://etcd-1.example.net:2379" }
      - { name: etcd-2, url: "https://etcd-2.example.net:2379" }
      - { name: etcd-3, url: "https://etcd-3.example.net:2379" }
