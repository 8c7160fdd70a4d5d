global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [rules.yml]

# Compose's DNS gives one address for each container of a service.
scrape_configs:
  - job_name: errand-api
    dns_sd_configs: [{ names: [api], type: A, port: 9464, refresh_interval: 10s }]
  - job_name: errand-worker
    dns_sd_configs: [{ names: [worker], type: A, port: 9464, refresh_interval: 10s }]
