# "Customers also viewed": learn from a topic of page views, and answer GET /v1/similar?token=ITEM.
# A message is {"visitor": "v81", "product": {"sku": "tent-2p"}, "time": "2024-01-31T12:00:00Z"}.
model_dir: models/clicks
source:
  kafka: {bootstrap_servers: ["127.0.0.1:9092"], topics: [clicks], group: streamw2v-clicks}
input:
  format: events
  columns: [key=visitor, item=product.sku, time=time]  # leave out for CSV, bare items, or usual names
sessions: {gap: 30m}
snapshot: {every: 5m}
http: {host: 127.0.0.1, port: 8642}
