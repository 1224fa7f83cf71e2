# A whole site, Redis, Prometheus and Grafana on one machine.
# docs/deploying.md has the steps.
services:
  gateformer:
    build:
      context: ..
      target: train
    command: gateformer run --dir /state ${SOURCES:-}
    environment:
      GATEFORMER_REDIS: redis://redis:6379
      GATEFORMER_READ_KEY: ${GATEFORMER_READ_KEY:?set it in deploy/.env}
      GATEFORMER_EVENTS_KEY: ${GATEFORMER_EVENTS_KEY:?set it in deploy/.env}
      GATEFORMER_EDITOR_KEYS: ${GATEFORMER_EDITOR_KEYS:-}
      GATEFORMER_WRITE_KEY: ${GATEFORMER_WRITE_KEY:?set it in deploy/.env}
      GATEFORMER_TOKEN_SECRET: ${GATEFORMER_TOKEN_SECRET:-}
      GATEFORMER_TRUSTED_PROXIES: ${GATEFORMER_TRUSTED_PROXIES:-}
      GATEFORMER_CORS_ORIGINS: ${GATEFORMER_CORS_ORIGINS:-}
      GATEFORMER_RETRAIN_HOURS: ${RETRAIN_HOURS:-24}
    volumes:
      - ${MODELS:-models}:/models
      - state:/state # the backups, the token secret and the backbone
    ports:
      - 127.0.0.1:8000:8000
    networks: [default, store]
    depends_on:
      redis:
        condition: service_healthy
    stop_grace_period: 30s
    restart: unless-stopped
    logging:
      driver: local # rotates, which the default driver does not

  # It has no password, so only the service shares its network.
  redis:
    image: redis:7.4
    command: --appendonly yes --appendfsync always --maxmemory-policy noeviction --maxmemory ${REDIS_MEMORY:-4gb}
    volumes:
      - redis:/data
    networks: [store]
    healthcheck:
      test: ["CMD-SHELL", "redis-cli ping | grep -q PONG"]
      interval: 2s
      retries: 150
    restart: unless-stopped

  prometheus:
    image: prom/prometheus:v3.5.0
    environment:
      READ_KEY: ${GATEFORMER_READ_KEY:?set it in deploy/.env}
    # Prometheus reads a key only from a file.
    entrypoint: ["sh", "-c"]
    command:
      - >-
        printenv READ_KEY > /tmp/read-key &&
        exec prometheus --config.file=/etc/prometheus/prometheus.yaml --storage.tsdb.path=/prometheus
    volumes:
      - ./prometheus.yaml:/etc/prometheus/prometheus.yaml:ro
      - ./alerts.yaml:/etc/prometheus/alerts.yaml:ro
      - prometheus:/prometheus
    ports:
      - 127.0.0.1:9090:9090
    restart: unless-stopped

  grafana:
    image: grafana/grafana:12.1.0
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?set it in deploy/.env}
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/gateformer.json
    volumes:
      - ./grafana/datasource.yaml:/etc/grafana/provisioning/datasources/prometheus.yaml:ro
      - ./grafana/provider.yaml:/etc/grafana/provisioning/dashboards/gateformer.yaml:ro
      - ./grafana/dashboard.json:/etc/grafana/dashboards/gateformer.json:ro
      - grafana:/var/lib/grafana
    ports:
      - 127.0.0.1:3000:3000
    restart: unless-stopped

networks:
  store:
    internal: true

volumes:
  models:
  state:
  redis:
  prometheus:
  grafana:
