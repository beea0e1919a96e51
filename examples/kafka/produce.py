"""Send text to a topic as `{"body": ...}` messages: the lines of a file, or Python's own documentation.

python examples/kafka/produce.py [FILE] [--topic news] [--servers HOST:PORT]
"""

import argparse
import json
from pydoc_data.topics import topics

from kafka import KafkaProducer

parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
parser.add_argument(
    "file", nargs="?", type=argparse.FileType(encoding="utf-8-sig"), help="- for standard input"
)
parser.add_argument("--topic", default="news")
parser.add_argument("--servers", default="127.0.0.1:9092")
options = parser.parse_args()

texts = options.file or (paragraph for page in topics.values() for paragraph in page.split("\n\n"))
with KafkaProducer(bootstrap_servers=options.servers, compression_type="lz4", linger_ms=20) as producer:
    sent = [
        producer.send(options.topic, json.dumps({"body": text}).encode()) for text in texts if text.strip()
    ]
for message in sent:
    message.get()  # raises if it was not delivered
print(f"Sent {len(sent)} messages to {options.topic}")
