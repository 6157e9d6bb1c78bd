global:
  scrape_interval: 5s
  evaluation_interval: 5s

rule_files:
  - /etc/skewwatch/alerts/*.rules.yml

alerting:
  alertmanagers:
    - static_configs:
        - targets: ["127.0.0.1:9093"]
  # The demo's alerts show in Prometheus and Grafana, and never reach a pager.
  alert_relabel_configs:
    - { source_labels: [cluster], regex: demo, action: drop }

scrape_configs:
  - job_name: skewwatch
    static_configs:
      # Add the agents of other hosts here. The hub then follows them too.
      - targets: ["127.0.0.1:19123"]
      # Up only under the profile `demo`.
      - targets: ["127.0.0.1:19124"]
        labels: { cluster: demo }
      # The demo is a hub, and serves its two agents on the same port.
      - targets: ["127.0.0.1:19124"]
        labels: { cluster: demo, instance: node-a, __metrics_path__: "/agents/node-a/metrics" }
      - targets: ["127.0.0.1:19124"]
        labels: { cluster: demo, instance: node-b, __metrics_path__: "/agents/node-b/metrics" }
