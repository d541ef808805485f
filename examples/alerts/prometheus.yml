global:
  scrape_interval: 15s
  evaluation_interval: 15s
rule_files:
  - rules.yml
scrape_configs:
  - job_name: tollgraph
    static_configs:
      - targets: ["127.0.0.1:4318"]
    # For a receiver with a token:
    # authorization: { credentials_file: /etc/prometheus/tollgraph-token }
