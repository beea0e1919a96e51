# Keep node vectors fresh from a topic of edge events, and answer GET /v1/similar?token=NODE.
# A message is {"op": "add", "src": "ann", "dst": "bob", "time": "2024-01-31T12:00:00Z"}.
model_dir: models/network
source:
  kafka: {bootstrap_servers: ["127.0.0.1:9092"], topics: [edges]}
input: {format: edges}
graph:
  directed: false
  expire_after: 30d  # of event time; leave out to keep each edge until it is deleted
model: {max_vocab_size: 1000000}  # the most live nodes
snapshot: {every: 5m}
http: {host: 127.0.0.1, port: 8642}
