"""Hold a model's current vectors by replaying its change feed. It needs only kafka-python and NumPy.

python examples/kafka/replay_feed.py news-vectors [--servers HOST:PORT] [--once]
"""

import argparse

import numpy as np
from kafka import KafkaConsumer, TopicPartition


def replay(servers, topic):
    """Yield one dict of tokens to vectors each time it has caught up with the topic."""
    vectors = {}
    partition = TopicPartition(topic, 0)
    with KafkaConsumer(bootstrap_servers=servers, auto_offset_reset="earliest") as consumer:
        if topic not in consumer.topics():  # asking for it by name would create it, and not compacted
            raise SystemExit(f"There is no topic {topic}: start streamw2v with feed.topic set to it")
        consumer.assign([partition])
        end = consumer.end_offsets([partition])[partition]
        if consumer.position(partition) == end:
            yield vectors
        while True:
            for message in consumer.poll(timeout_ms=1000).get(partition, []):
                token = message.key.decode()
                if message.value is None:
                    vectors.pop(token, None)
                else:
                    vectors[token] = np.frombuffer(message.value, "<f4")
                if message.offset + 1 >= max(end, consumer.highwater(partition)):
                    yield vectors


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("topic")
    parser.add_argument("--servers", default="127.0.0.1:9092")
    parser.add_argument("--once", action="store_true", help="stop at the end of the topic")
    options = parser.parse_args()
    for vectors in replay(options.servers, options.topic):
        print(f"{len(vectors)} vectors", flush=True)
        if options.once:
            break
