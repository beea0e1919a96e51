"""Send each line of a file to a topic, as one message.

python examples/kafka/produce.py TOPIC FILE [--servers HOST:PORT]
"""

import argparse
import sys

from kafka import KafkaProducer
from kafka.errors import KafkaError

parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
parser.add_argument("topic")
parser.add_argument("file", type=argparse.FileType("rb"), help="- for standard input")
parser.add_argument("--servers", default="127.0.0.1:9092")
options = parser.parse_args()

try:
    with KafkaProducer(bootstrap_servers=options.servers, compression_type="lz4", linger_ms=20) as producer:
        sent = [producer.send(options.topic, line.rstrip(b"\r\n")) for line in options.file if line.strip()]
    for message in sent:
        message.get()  # raises if it was not delivered
except KafkaError as error:
    sys.exit(f"{error}. Is a broker running at {options.servers}? `make kafka` starts one.")
print(f"Sent {len(sent)} messages to {options.topic}")
