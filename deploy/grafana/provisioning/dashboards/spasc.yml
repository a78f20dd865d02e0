apiVersion: 1
providers:
  - name: spasc
    type: file
    options:
      path: /etc/grafana/dashboards
