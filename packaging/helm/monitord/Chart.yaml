apiVersion: v2
name: monitord
description: Finds the sick machine in a fleet and tells Prometheus.
version: 0.1.0
appVersion: 0.1.0
