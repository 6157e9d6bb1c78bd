elections:
  - name: consul
    kind: consul
    bearer_token_file: consul-token # its policy: agent_prefix "" { policy = "read" }
    tls: { ca_file: ca.crt }
    members:
      - { name: consul-1, url: "https://consul-1.example.net:8501" }
      - { name: consul-2, url: "https://consul-2.example.net:8501" }
      - { name: consul-3, url: "https://consul-3.example.net:8501" }
