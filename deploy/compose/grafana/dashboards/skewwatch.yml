apiVersion: 1
providers:
  - name: skewwatch
    folder: skewwatch
    type: file
    allowUiUpdates: false
    options:
      path: /etc/skewwatch/dashboards
