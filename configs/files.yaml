# Learns from the files in a folder as they appear and grow: streamw2v run configs/files.yaml
model_dir: models/inbox

source:
  files:
    paths: [inbox/]
    follow: true

# With no format, .txt files are raw text and .jsonl files have their text under "body".
input:
  field: body

snapshot: {every: 5m, keep: 3}
http: {host: 127.0.0.1, port: 8642}
