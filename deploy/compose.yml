# qunyou beside NapCat: docker compose -f deploy/compose.yml up -d
# NapCat dials ws://qunyou:8080/onebot/v11/ws. The steps are in docs/guide/install.md.
name: qunyou

services:
  qunyou:
    build:
      context: ..
      dockerfile: deploy/Dockerfile
      args:
        PIP_INDEX_URL: ${PIP_INDEX_URL:-https://pypi.org/simple}
    restart: unless-stopped
    init: true
    ports:
      # Keep 127.0.0.1: Docker opens published ports past the host's firewall.
      - 127.0.0.1:8080:8080
    volumes:
      - data:/app/data
    logging: &bounded
      driver: json-file
      options: { max-size: 10m, max-file: "3" }

  napcat:
    image: mlikiowa/napcat-docker:latest
    restart: unless-stopped
    environment:
      # The bot's QQ number, from deploy/.env. Without it, every restart asks for a new QR login.
      ACCOUNT: ${ACCOUNT:-}
      NAPCAT_UID: "1000"
      NAPCAT_GID: "1000"
    ports:
      - 127.0.0.1:6099:6099
    volumes:
      - napcat-config:/app/napcat/config
      - napcat-qq:/app/.config/QQ
    logging: *bounded

volumes:
  data:
  napcat-config:
  napcat-qq:
