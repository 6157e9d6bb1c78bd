apiVersion: v2
name: skewwatch
description: Shows clock steps, split brains and TTL-expiry skew to Prometheus
type: application
version: 0.1.0
appVersion: 0.1.0
