apiVersion: v2
name: monitord
description: Finds the sick machine in a fleet and tells Prometheus.
version: 0.2.0
appVersion: 0.2.0
