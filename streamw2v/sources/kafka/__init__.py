"""Reading Kafka topics. Only `hooks` touches anything private to kafka-python."""

from streamw2v.sources.kafka.source import KafkaSource as KafkaSource
