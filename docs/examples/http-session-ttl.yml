# Logs in with a form, and presents the session's cookie to each web server until it is refused.
ttl:
  - name: sessions
    kind: http
    cookie: sid
    issuer:
      url: https://www.example.net/login
      username: skewwatch
      password_file: /etc/skewwatch/login-password
      username_field: user
      password_field: password
    canary: { ttl: 60s }
    members:
      - { name: web-1, url: "https://web-1.example.net/session" }
      - { name: web-2, url: "https://web-2.example.net/session" }
