# chronyd answers only on the host's own loopback, so every service shares the host's network and binds to 127.0.0.1.
name: skewwatch

x-confined: &confined
  network_mode: host
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  skewwatch:
    <<: *confined
    build: .
    command:
      - --config.file=/etc/skewwatch/skewwatch.yml
      - --web.listen-address=127.0.0.1:19123
      - --web.external-url=http://127.0.0.1:19123
    environment:
      SKEWWATCH_HOST: ${SKEWWATCH_HOST:-}
      SKEWWATCH_NTP_SERVERS: ${SKEWWATCH_NTP_SERVERS:-}
    volumes:
      - ./deploy/compose/skewwatch:/etc/skewwatch:ro
      - journal:/var/lib/skewwatch

  demo:
    <<: *confined
    profiles: [demo]
    build: .
    restart: "no"
    command:
      - demo
      - --repeat
      - --web.listen-address=127.0.0.1:19124

  prometheus:
    <<: *confined
    image: prom/prometheus:v3.16.0
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --web.listen-address=127.0.0.1:9090
      - --web.external-url=http://127.0.0.1:9090
    volumes:
      - ./deploy/compose/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ./alerts:/etc/skewwatch/alerts:ro
      - prometheus:/prometheus

  alertmanager:
    <<: *confined
    image: prom/alertmanager:v0.35.1
    command:
      - --config.file=/etc/skewwatch/alerts/alertmanager.yml
      - --storage.path=/alertmanager
      - --web.listen-address=127.0.0.1:9093
      - --web.external-url=http://127.0.0.1:9093
      # Otherwise it listens for peers on every interface.
      - --cluster.listen-address=
    volumes:
      - ./alerts:/etc/skewwatch/alerts:ro
      - alertmanager:/alertmanager

  grafana:
    <<: *confined
    image: grafana/grafana:13.3.2
    environment:
      GF_SERVER_HTTP_ADDR: 127.0.0.1
      GF_SERVER_HTTP_PORT: "3000"
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_ANONYMOUS_ORG_ROLE: Viewer
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/skewwatch/dashboards/skewwatch-overview.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      # Updating a bundled plugin fails on a read-only root, and leaves no data source (grafana/grafana#132528).
      GF_PLUGINS_PREINSTALL_AUTO_UPDATE: "false"
    tmpfs: [/tmp]
    volumes:
      - ./deploy/compose/grafana/datasources:/etc/grafana/provisioning/datasources:ro
      - ./deploy/compose/grafana/dashboards:/etc/grafana/provisioning/dashboards:ro
      - ./dashboards:/etc/skewwatch/dashboards:ro
      - grafana:/var/lib/grafana

volumes:
  journal:
  prometheus:
  alertmanager:
  grafana:
