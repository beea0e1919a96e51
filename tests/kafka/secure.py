"""The example's broker with a second listener, which wants TLS and a password."""

import secrets
import socket

import trustme
from cryptography.hazmat.primitives.serialization import (
    Encoding,
    NoEncryption,
    PrivateFormat,
    load_pem_private_key,
)

from examples.kafka.broker import Broker

USER = "streamw2v"
JAAS = "org.apache.kafka.common.security"

# Broker fills in the doubled braces.
PROPERTIES = """
listeners=PLAINTEXT://{{address}},SASL_SSL://{secure},CONTROLLER://{{controller}}
advertised.listeners=PLAINTEXT://{{address}},SASL_SSL://{secure}
listener.security.protocol.map=PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL,CONTROLLER:PLAINTEXT
ssl.keystore.type=PEM
ssl.keystore.location={{folder}}/broker.pem
sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-512
listener.name.sasl_ssl.plain.sasl.jaas.config={jaas}.plain.PlainLoginModule required user_{user}="{password}";
listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config={jaas}.scram.ScramLoginModule required;
"""


def write_certificates(folder):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    issued = authority.issue_cert("127.0.0.1")
    key = load_pem_private_key(issued.private_key_pem.bytes(), None)
    pkcs8 = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())  # Java reads no other
    (folder / "broker.pem").write_bytes(pkcs8 + issued.cert_chain_pems[0].bytes())


class SecureBroker(Broker):
    """`secure_address` takes clients with the settings in `secure_client`."""

    def __init__(self, folder):
        write_certificates(folder)
        password = secrets.token_hex(12)
        self.secure_client = {
            "security_protocol": "SASL_SSL",
            "ssl_cafile": str(folder / "ca.pem"),
            "sasl_mechanism": "SCRAM-SHA-512",
            "sasl_plain_username": USER,
            "sasl_plain_password": password,
        }
        with socket.create_server(("127.0.0.1", 0)) as reserved:  # while Broker picks its own ports
            self.secure_address = f"127.0.0.1:{reserved.getsockname()[1]}"
            super().__init__(
                folder,
                properties=PROPERTIES.format(
                    secure=self.secure_address, jaas=JAAS, user=USER, password=password
                ),
                storage_options=[f"--add-scram=SCRAM-SHA-512=[name={USER},password={password}]"],
            )
