# What the Compose exporter watches besides this host's clock. See docs/configuration.md and docs/examples/.
# Apply a change with: docker compose restart skewwatch

# This makes it a hub. It follows every skewwatch that Prometheus scrapes, and proves overlaps between them.
agents:
  prometheus: { url: "http://127.0.0.1:9090", selector: 'cluster!="demo"' }

elections: []
# elections:
#   - name: billing
#     kind: http
#     members:
#       - { name: a, url: "http://127.0.0.1:8080/leader" }
#       - { name: b, url: "http://127.0.0.1:8081/leader" }
