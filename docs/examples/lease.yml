# Watches the processes of lease.mjs, and the table that says which of them should lead.
elections:
  - name: billing
    kind: http
    members:
      - { name: a, url: "http://127.0.0.1:8080/leader" }
      - { name: b, url: "http://127.0.0.1:8081/leader" }
    store:
      kind: postgres
      url: postgres://skewwatch@127.0.0.1:5432/app
      password_file: /etc/skewwatch/postgres-password
      preset: skewwatch
      lock: billing
