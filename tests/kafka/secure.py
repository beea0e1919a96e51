from functools import partial

from examples.kafka.broker import Broker

SecureBroker = partial(Broker, secure=True)
