services:
  banditd:
    build: .
    ports:
      - "127.0.0.1:8000:8000"
    environment:
      BANDITD_CONFIG: /etc/banditd/banditd.yaml
      BANDITD_REDIS_URL: redis://redis:6379/0
      # Without a value, these come from your shell or from .env.
      BANDITD_WORKERS:
      BANDITD_ADMIN_TOKEN:
      BANDITD_ANALYST_TOKEN:
      BANDITD_EDITOR_TOKEN:
      BANDITD_SERVER_TOKEN:
      BANDITD_CLIENT_TOKEN:
      BANDITD_CORS_ORIGINS:
      BANDITD_NOTIFY_URL:
      BANDITD_NOTIFY_SECRET:
    volumes:
      # The folder and not the file, because editors save by replacing the file.
      - ./examples:/etc/banditd:ro
    read_only: true
    tmpfs: [/tmp]
    stop_grace_period: 15s
    restart: unless-stopped
    depends_on:
      redis:
        condition: service_healthy

  # No port is published: only banditd can reach it.
  redis:
    image: redis:7.2-alpine
    command: >
      redis-server
      --appendonly yes
      --appendfsync always
      --maxmemory-policy noeviction
      --hash-max-listpack-entries 4096
    volumes:
      - redis-data:/data
    healthcheck:
      test: ["CMD-SHELL", "redis-cli ping | grep -q PONG"]
      interval: 2s
      start_period: 5m
    restart: unless-stopped

volumes:
  redis-data:
