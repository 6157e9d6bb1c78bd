elections:
  - name: billing
    kind: http
    discovery:
      dns: { name: _http._tcp.billing.example.net, type: SRV }
      scheme: http
      path: /leader

  - name: reports
    kind: http
    discovery:
      file_sd:
        targets_file: /etc/prometheus/targets/*.json
        labels: { job: reports }
      scheme: http
      path: /leader
