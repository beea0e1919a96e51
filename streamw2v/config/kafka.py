from typing import Any

from pydantic import Field

from streamw2v.config.base import Names, Section


class KafkaConfig(Section):
    bootstrap_servers: Names
    """Brokers to contact first, as `host:port`."""
    topics: Names
    """Topics to read, with all of their partitions."""
    client: dict[str, Any] = Field(default_factory=dict, repr=False)
    """Further keywords for kafka-python, such as those for TLS and SASL."""


class FeedConfig(Section):
    topic: str
    """The compacted topic that receives vectors that have moved."""
