# Start `node docs/examples/drill/store.mjs`, then run `skewwatch drill --config.file` with this file.
elections:
  - name: billing
    kind: http
    members:
      - { name: a, url: "http://127.0.0.1:18081/leader" }
      - { name: b, url: "http://127.0.0.1:18082/leader" }

drill:
  lease: 3s
  store: "127.0.0.1:18080"
  members:
    - { name: a, command: [node, service.mjs, --port=18081, "--store={store}"] }
    - { name: b, command: [node, service.mjs, --port=18082, "--store={store}"] }
