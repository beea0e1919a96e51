# "Customers also viewed": learn from a topic of page views, and answer GET /v1/similar?token=ITEM.
# A message is {"visitor": "v81", "sku": "tent", "time": "2024-01-31T12:00:00Z"}.
model_dir: models/clicks
source:
  kafka: {bootstrap_servers: ["127.0.0.1:9092"], topics: [clicks]}
input:
  format: events
  # columns: [key=cookie, item=product.code]  # for fields that do not have the usual names
sessions: {gap: 30m}
snapshot: {every: 5m}
http: {host: 127.0.0.1, port: 8642}
