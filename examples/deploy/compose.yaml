# A broker and a daemon. In this folder:
#   export STREAMW2V_TOKEN=$(openssl rand -hex 16)
#   docker compose up --build --detach
#   docker compose exec -T kafka /opt/kafka/bin/kafka-console-producer.sh --bootstrap-server kafka:9092 --topic news < corpus.txt
#   curl -H "Authorization: Bearer $STREAMW2V_TOKEN" "http://127.0.0.1:8642/v1/similar?token=war"
name: streamw2v

services:
  kafka:
    image: apache/kafka:4.0.0
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    volumes: ["kafka:/var/lib/kafka/data"]
    healthcheck:  # it also makes the topic, which the daemon never does
      test: /opt/kafka/bin/kafka-topics.sh --bootstrap-server kafka:9092 --create --if-not-exists --topic news
      interval: 30s
      start_period: 1m

  daemon:
    build: {context: ../.., dockerfile: examples/deploy/Dockerfile}
    depends_on:
      kafka: {condition: service_healthy}
    environment:
      STREAMW2V_TOKEN: ${STREAMW2V_TOKEN:?set it to a secret for the HTTP API}
    ports: ["127.0.0.1:8642:8642"]
    volumes:
      - data:/data
      - ./config.yaml:/etc/streamw2v/config.yaml:ro
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8642/healthz')"]
    restart: on-failure:5
    stop_grace_period: 5m  # time for the last snapshot

volumes:
  data:
  kafka:
