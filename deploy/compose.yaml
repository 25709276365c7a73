# Reads deploy/.env and deploy/settings.env: see docs/deployment.md.
name: toolcrib

x-environment: &environment
  DATABASE_URL: postgres://toolcrib:${APPLICATION_PASSWORD:?}@postgres/toolcrib
  REDIS_URL: redis://:${BROKER_PASSWORD:?}@valkey
  TOOLCRIB_SECRET_KEY: ${TOOLCRIB_SECRET_KEY:?}
  TOOLCRIB_ENCRYPTION_KEYS: ${TOOLCRIB_ENCRYPTION_KEYS:?}
  TOOLCRIB_SIGNING_KEYS: ${TOOLCRIB_SIGNING_KEYS:?}
  TOOLCRIB_METRICS_TOKEN: ${TOOLCRIB_METRICS_TOKEN:-}

x-process: &process
  build: { context: .., dockerfile: deploy/Dockerfile }
  environment: *environment
  env_file: [{ path: settings.env, required: false }]
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped
  stop_grace_period: 330s
  depends_on:
    setup: { condition: service_completed_successfully }
    valkey: { condition: service_started }

services:
  setup:
    <<: *process
    command: [setup]
    restart: "no"
    environment:
      <<: *environment
      MIGRATION_DATABASE_URL: postgres://toolcrib_owner:${OWNER_PASSWORD:?}@postgres/toolcrib
    volumes: ["setup:/var/lib/toolcrib"]
    depends_on:
      postgres: { condition: service_healthy }
  web:
    <<: *process
    ports: ["127.0.0.1:8400:8400"]
  worker:
    <<: *process
    command: [worker]
    deploy: { replicas: 2 }
  beat:
    <<: *process
    command: [beat]
    volumes: ["beat:/var/lib/toolcrib"]
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?}
      OWNER_PASSWORD: ${OWNER_PASSWORD:?}
      APPLICATION_PASSWORD: ${APPLICATION_PASSWORD:?}
    volumes: ["postgres:/var/lib/postgresql/data", "./roles.sql:/docker-entrypoint-initdb.d/roles.sql:ro"]
    healthcheck: { test: [CMD, pg_isready, --host, 127.0.0.1], interval: 2s, retries: 30 }
  valkey:
    image: valkey/valkey:9
    restart: unless-stopped
    command: [valkey-server, --save, "", --requirepass, "${BROKER_PASSWORD:?}"]

volumes: { postgres: {}, setup: {}, beat: {} }
