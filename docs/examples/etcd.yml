elections:
  - name: etcd
    kind: etcd
    username: skewwatch # a user with no role; leave both out if authentication is off
    password_file: etcd-password
    tls: { ca_file: ca.crt }
    members:
      - { name: etcd-1, url: "https://etcd-1.example.net:2379" }
      - { name: etcd-2, url: "https://etcd-2.example.net:2379" }
      - { name: etcd-3, url: "https://etcd-3.example.net:2379" }
