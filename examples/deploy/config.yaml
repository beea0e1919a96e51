# The daemon in compose.yaml: each message in the topic `news` is one text.
model_dir: /data/model
source:
  kafka: {bootstrap_servers: ["kafka:9092"], topics: [news]}
snapshot: {every: 1m}
http: {host: 0.0.0.0, port: 8642, token: "${STREAMW2V_TOKEN}"}
log: {format: json}
