# Runs PostgreSQL, Kafka, Debezium and Freshet on one machine, for trying things out:
#   FRESHET_TOKEN=... POSTGRES_PASSWORD=... docker compose -f deploy/compose.yaml up
# Debezium captures the database "shop". Freshet's console is at http://127.0.0.1:8083/ui/.
services:
  postgres:
    image: postgres:15
    command: [postgres, -c, wal_level=logical]
    environment:
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose a password}
    ports: ["127.0.0.1:5432:5432"]
    volumes:
      - ./compose.sql:/docker-entrypoint-initdb.d/compose.sql:ro
      - postgres:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1]
      interval: 2s
      retries: 30

  kafka:
    image: apache/kafka:4.1.0
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@kafka:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    volumes: ["kafka:/var/lib/kafka/data"]

  connect:
    image: quay.io/debezium/connect:3.3
    depends_on: [kafka]
    restart: on-failure
    environment:
      BOOTSTRAP_SERVERS: kafka:9092
      CONFIG_STORAGE_TOPIC: connect-configs
      OFFSET_STORAGE_TOPIC: connect-offsets
      STATUS_STORAGE_TOPIC: connect-statuses
      CONNECT_CONFIG_PROVIDERS: env
      CONNECT_CONFIG_PROVIDERS_ENV_CLASS: org.apache.kafka.common.config.provider.EnvVarConfigProvider
      SOURCE_PASSWORD: ${POSTGRES_PASSWORD}

  register:
    image: curlimages/curl:8.10.1
    depends_on:
      connect: { condition: service_started }
      postgres: { condition: service_healthy }
    volumes: ["./debezium.json:/debezium.json:ro"]
    command: >
      --fail --retry 60 --retry-delay 2 --retry-all-errors -X PUT --json @/debezium.json
      http://connect:8083/connectors/shop/config

  freshet:
    build: { context: .., dockerfile: deploy/Dockerfile }
    depends_on:
      postgres: { condition: service_healthy }
    environment:
      FRESHET_BROKERS: kafka:9092
      FRESHET_TOPIC_PREFIX: shop
      FRESHET_TARGET: host=postgres dbname=analytics user=freshet
      FRESHET_TOKEN: ${FRESHET_TOKEN:?choose a token}
      PGPASSWORD: ${POSTGRES_PASSWORD}
    ports: ["127.0.0.1:8083:8083"]
    volumes: ["freshet:/var/lib/freshet"]

volumes: { postgres: {}, kafka: {}, freshet: {} }
