apiVersion: 1
providers:
  - name: gateformer
    type: file
    options:
      path: /etc/grafana/dashboards
