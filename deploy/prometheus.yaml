global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yaml

scrape_configs:
  # Each instance is scraped at an address of its own, and never through a load balancer.
  - job_name: gateformer
    authorization:
      credentials_file: /tmp/read-key
    dns_sd_configs:
      - names: [gateformer]
        type: A
        port: 8000
