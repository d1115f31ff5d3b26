# One Apache Kafka broker and two workers, open to this machine only. See docs/guide/container.md.
name: streamml

x-worker: &worker
  build:
    context: ..
    dockerfile: docker/Dockerfile
  environment:
    STREAMML_BOOTSTRAP_SERVERS: kafka:19092
    STREAMML_HTTP_TOKEN: ${STREAMML_HTTP_TOKEN:-}
  depends_on:
    kafka:
      condition: service_healthy
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  mem_limit: 2560m  # twice STREAMML_MEMORY_MB, and 512 MB more
  restart: unless-stopped
  stop_grace_period: 30s

services:
  kafka:
    image: apache/kafka:4.1.1
    environment:
      CLUSTER_ID: c3RyZWFtbWwtY29tcG9zZQ
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_INTER_BROKER_LISTENER_NAME: CONTAINERS
      KAFKA_LISTENERS: HOST://:9092,CONTAINERS://:19092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: HOST://127.0.0.1:9092,CONTAINERS://kafka:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,CONTAINERS:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_NUM_PARTITIONS: 4
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:19092", --list]
      interval: 15s
      timeout: 30s
      start_period: 60s
    restart: unless-stopped

  worker-1:
    <<: *worker
    ports: ["127.0.0.1:8080:8080"]
    volumes: ["worker-1:/state"]

  worker-2:
    <<: *worker
    ports: ["127.0.0.1:8081:8080"]
    volumes: ["worker-2:/state"]

volumes:
  kafka:
  worker-1:
  worker-2:
