# Every lock of a ShedLock table, each as the election jobs/<name>.
elections:
  - name: jobs
    kind: http
    store:
      kind: postgres
      url: postgres://db.example.net:5432/app
      username: skewwatch
      password_file: /etc/skewwatch/postgres-password
      preset: shedlock
      locks: all
