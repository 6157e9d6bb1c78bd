elections:
  - name: vault
    kind: vault # needs no token
    tls: { ca_file: ca.crt }
    members:
      - { name: vault-1, url: "https://vault-1.example.net:8200" }
      - { name: vault-2, url: "https://vault-2.example.net:8200" }
      - { name: vault-3, url: "https://vault-3.example.net:8200" }
