import re
from ipaddress import ip_address
from typing import Annotated, Self

from pydantic import Field, SecretStr, field_validator, model_validator

from streamw2v.config.base import Section


def is_loopback(host: str) -> bool:
    """Whether `host` names this machine whatever DNS says."""
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


class HttpConfig(Section):
    host: str = "127.0.0.1"
    """The address to listen on. Any but loopback needs `token` or `allow_anonymous`."""
    port: Annotated[int, Field(ge=0, le=65535)] = 8642
    """The port to listen on; 0 picks a free one."""
    token: SecretStr | None = None
    """The bearer token that clients must send. Write `${VAR}` to take it from the environment."""
    allow_anonymous: bool = False
    """Answer everyone who can reach the port, with no token."""

    @field_validator("token")
    @classmethod
    def _fits_a_header(cls, token: SecretStr | None) -> SecretStr | None:
        if token is not None and not re.fullmatch(r"[!-~]+", token.get_secret_value()):
            raise ValueError("give one or more ASCII letters, digits or signs, with no space")
        return token

    @model_validator(mode="after")
    def _guarded(self) -> Self:
        if self.token is not None and self.allow_anonymous:
            raise ValueError("give only one of http.token and http.allow_anonymous")
        if self.token is None and not self.allow_anonymous and not is_loopback(self.host):
            raise ValueError(
                f"other machines can reach host {self.host!r}: set http.token, or http.allow_anonymous=true"
            )
        return self
