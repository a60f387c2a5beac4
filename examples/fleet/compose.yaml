# Two replicas on PostgreSQL, behind a load balancer at https://localhost:8443. See docs/operating.md.
name: sayso

x-replica: &replica
  build: ../..
  depends_on:
    postgres: { condition: service_healthy }
  environment:
    SAYSO_STORE_URL: postgresql://sayso:${POSTGRES_PASSWORD:?put it in .env}@postgres/sayso?sslmode=disable
    SAYSO_STORE_KEY: ${SAYSO_STORE_KEY:?put it in .env}
  # The folder and not the file, so that a replaced file is seen.
  volumes: ["./settings:/etc/sayso:ro"]
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  restart: unless-stopped
  stop_grace_period: 30s

services:
  sayso-1: *replica
  sayso-2: *replica

  balancer:
    image: caddy:2
    depends_on: [sayso-1, sayso-2]
    ports: ["127.0.0.1:8443:8443"]
    volumes: ["./Caddyfile:/etc/caddy/Caddyfile:ro", "certificates:/data"]
    restart: unless-stopped

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: sayso
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?put it in .env}
    healthcheck:
      # Over TCP, since the server that first sets up the database listens on a socket only.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=sayso]
      interval: 2s
      retries: 30
    volumes: ["store:/var/lib/postgresql/data"]
    restart: unless-stopped

volumes:
  certificates:
  store:
