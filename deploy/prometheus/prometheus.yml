# For docker-compose.yml. The dashboard and the alerts expect one job for each consumer group,
# with a name that starts with "spasc".
global:
  scrape_interval: 5s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: spasc
    dns_sd_configs:
      - names: [worker]
        type: A
        port: 9108
        refresh_interval: 5s
