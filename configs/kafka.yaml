# Learn from the JSON messages in a topic, answer queries, and publish changed vectors to another topic.
model_dir: models/news
source:
  kafka:
    bootstrap_servers: ["127.0.0.1:9092"]
    topics: [news]
input: {format: jsonl, field: body}
snapshot: {every: 30s}
http: {host: 127.0.0.1, port: 8642}
feed: {topic: news-vectors}
