# A cluster that wants TLS and a password, with both taken from the environment.
model_dir: models/news
source:
  kafka:
    bootstrap_servers: ${KAFKA_SERVERS}
    topics: [news]
    client:
      security_protocol: SASL_SSL
      ssl_cafile: ${KAFKA_CA_FILE}  # leave out to trust the system's authorities
      sasl_mechanism: SCRAM-SHA-512
      sasl_plain_username: ${KAFKA_USER}
      sasl_plain_password: ${KAFKA_PASSWORD}
input: {format: jsonl, field: body}
