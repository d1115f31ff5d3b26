# Scrapes every worker of docker/kubernetes from the same namespace. Merge it into your own Prometheus's settings.
rule_files: [alerts.yaml]

scrape_configs:
  - job_name: streamml
    scrape_interval: 15s
    dns_sd_configs:
      - names: [streamml-workers]
        type: A
        port: 8080
