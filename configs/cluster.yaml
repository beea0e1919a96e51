# Spread a topic's partitions over four Ray actors that train one model.
model_dir: models/news
source:
  kafka: {bootstrap_servers: ["127.0.0.1:9092"], topics: [news]}
input: {format: jsonl, field: body}
cluster:
  workers: 4
  # address: head.example.org:6379   # without it, Ray is started on this machine
snapshot: {every: 30s}
http: {host: 127.0.0.1, port: 8642}
