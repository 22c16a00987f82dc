# A hub and two nodes. Every port has TLS and tokens, and is published on loopback alone.
#
#   deploy/credentials.sh deploy/compose/credentials
#   docker compose -f deploy/compose/compose.yaml up --build

x-daemon: &daemon
  image: rooftune
  pull_policy: never
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  stop_grace_period: 30s

x-settings: &settings
  ROOFTUNE_LISTEN: 0.0.0.0:7411
  ROOFTUNE_HTTP: 0.0.0.0:7412
  # For the health check.
  ROOFTUNE_CA_FILE: /run/secrets/ca.pem

x-node: &node
  <<: *daemon
  depends_on: [hub]
  secrets: [ca.pem, node.pem, node.key, node.tokens, hub-publish.token]
  environment:
    <<: *settings
    ROOFTUNE_TLS_CERT: /run/secrets/node.pem
    ROOFTUNE_TLS_KEY: /run/secrets/node.key
    ROOFTUNE_TOKENS: /run/secrets/node.tokens
    ROOFTUNE_UPSTREAM: hub:7411
    ROOFTUNE_UPSTREAM_CA_FILE: /run/secrets/ca.pem
    ROOFTUNE_UPSTREAM_TOKEN_FILE: /run/secrets/hub-publish.token

services:
  hub:
    <<: *daemon
    build: ../..
    ports: ["127.0.0.1:7431:7411", "127.0.0.1:7432:7412"]
    volumes: ["hub:/var/lib/rooftune"]
    secrets: [ca.pem, hub.pem, hub.key, hub.tokens]
    environment:
      <<: *settings
      ROOFTUNE_NO_DEVICES: "true"
      ROOFTUNE_TLS_CERT: /run/secrets/hub.pem
      ROOFTUNE_TLS_KEY: /run/secrets/hub.key
      ROOFTUNE_TOKENS: /run/secrets/hub.tokens
  node1:
    <<: *node
    ports: ["127.0.0.1:7411:7411", "127.0.0.1:7412:7412"]
    volumes: ["node1:/var/lib/rooftune"]
  node2:
    <<: *node
    ports: ["127.0.0.1:7421:7411", "127.0.0.1:7422:7412"]
    volumes: ["node2:/var/lib/rooftune"]

volumes:
  hub: {}
  node1: {}
  node2: {}

secrets:
  ca.pem: {file: credentials/ca.pem}
  hub.pem: {file: credentials/hub.pem}
  hub.key: {file: credentials/hub.key}
  hub.tokens: {file: credentials/hub.tokens}
  hub-publish.token: {file: credentials/hub-publish.token}
  node.pem: {file: credentials/node.pem}
  node.key: {file: credentials/node.key}
  node.tokens: {file: credentials/node.tokens}
