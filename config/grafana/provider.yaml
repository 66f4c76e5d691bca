# Copy this file to /etc/grafana/provisioning/dashboards/, and dashboard.json to the path below.
apiVersion: 1
providers:
  - name: monitord
    type: file
    folder: monitord
    options:
      path: /var/lib/grafana/dashboards/monitord
