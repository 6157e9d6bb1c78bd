# Gets a short token from an OAuth 2 issuer, and presents it to each site until it is refused.
ttl:
  - name: tokens
    kind: http
    issuer:
      url: https://login.example.net/oauth/token
      username: skewwatch
      password_file: /etc/skewwatch/client-secret
      form: { grant_type: client_credentials }
    canary: { ttl: 60s } # the lifetime that the issuer gives this client's tokens
    members:
      - { name: eu, url: "https://api.eu.example.net/whoami" }
      - { name: us, url: "https://api.us.example.net/whoami" }
