image:
  # Required. No image is published: build the Dockerfile and push it to a registry of yours.
  repository: ""
  # The chart's appVersion if empty.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# kube-prometheus-stack takes only the PodMonitors and PrometheusRules whose `release` label is its own release's name.
prometheusRelease: kube-prometheus-stack

# Where people reach these, for the links in alerts. The defaults open through `kubectl port-forward`.
urls:
  # The hub, which serves the page and the runbooks.
  skewwatch: http://127.0.0.1:19123
  grafana: http://127.0.0.1:3000

# One pod on every node, on the host's network. It watches that node's clock.
agent:
  enabled: true
  port: 19123
  # The content of the config file. Leave out `host`: it is the node's name.
  config: {}
  # The journal lives in a folder under this one, on the node.
  hostPath: /var/lib/skewwatch-agent
  nodeSelector: {}
  affinity: {}
  tolerations:
    - operator: Exists
  priorityClassName: ""
  # No CPU limit: throttling stalls the probes, and so widens every measurement.
  # An agent takes about 85 MiB, and 110 under heavy scraping. The limit leaves room for the process that parses the
  # config, and for `kubectl exec ... skewwatch report`.
  resources:
    requests: { cpu: 10m, memory: 96Mi }
    limits: { memory: 1Gi }
  # With --web.config.file in extraArgs, use { httpGet: null, tcpSocket: { port: metrics } } for both.
  readinessProbe:
    httpGet: { path: /-/ready, port: metrics }
  livenessProbe:
    httpGet: { path: /-/healthy, port: metrics }
    timeoutSeconds: 5
    failureThreshold: 6
  podAnnotations: {}
  extraArgs: []
  extraEnv: []
  extraVolumes: []
  extraVolumeMounts: []

# It follows the agents and observers in its namespace, and proves overlaps between them. Keys with no comment mean what
# the agent's do.
hub:
  enabled: true
  # Two reach the same findings, and an overlap still pages once.
  replicas: 1
  port: 19123
  # Which Leases it watches: all, { namespace: billing, selector: team=payments }, or false for none.
  leases: all
  # More keys for the source that finds the agents' pods, such as { kubernetes: { scheme: https }, tls: { ca_file: ... } }.
  agents: {}
  # The rest of its config file. A pod cannot reach the node's time daemon.
  config:
    clock: { daemon: none }
  # With no size the journal outlives the container but not the pod, and a new pod reads the agents' journals again.
  # A size such as 1Gi makes it a PersistentVolumeClaim.
  storage: { size: "", className: "" }
  nodeSelector: {}
  affinity: {}
  tolerations: []
  priorityClassName: ""
  # The request covers about 3,000 agents. docs/performance.md has the figures.
  resources:
    requests: { cpu: 50m, memory: 256Mi }
    limits: { memory: 2Gi }
  readinessProbe:
    httpGet: { path: /-/ready, port: metrics }
  livenessProbe:
    httpGet: { path: /-/healthy, port: metrics }
    timeoutSeconds: 5
    failureThreshold: 6
  podAnnotations: {}
  extraArgs: []
  extraEnv: []
  extraVolumes: []
  extraVolumeMounts: []

# One pod that watches whole elections and TTL stores. Its other keys mean what the agent's do.
observer:
  enabled: false
  port: 19123
  config: {}
  # The journal's PersistentVolumeClaim. The cluster's default class if empty.
  storage: { size: 1Gi, className: "" }
  nodeSelector: {}
  affinity: {}
  tolerations: []
  priorityClassName: ""
  resources:
    requests: { cpu: 100m, memory: 128Mi }
    limits: { memory: 1Gi }
  readinessProbe:
    httpGet: { path: /-/ready, port: metrics }
  livenessProbe:
    httpGet: { path: /-/healthy, port: metrics }
    timeoutSeconds: 5
    failureThreshold: 6
  podAnnotations: {}
  extraArgs: []
  extraEnv: []
  extraVolumes: []
  extraVolumeMounts: []

rbac:
  # Grants each service account what its config needs, which is never more than to read Leases, pods and /metrics.
  create: true

podMonitor:
  enabled: true
  interval: 15s
  # More keys for the endpoint, such as scheme, tlsConfig, basicAuth or relabelings. Those run after the chart's own.
  endpoint: {}

prometheusRule:
  enabled: true
  # A rule file to use in place of the shipped ones: --set-file prometheusRule.file=<the output of `skewwatch rules`>
  file: ""
  # Labels for every alert. `namespace` is the release's unless you set it here.
  alertLabels: {}

dashboards:
  enabled: true
  # What Grafana's sidecar looks for.
  labels: { grafana_dashboard: "1" }
  annotations: {}
