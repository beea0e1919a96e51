from typing import Annotated

from pydantic import Field

from streamw2v.config.base import Section


class HttpConfig(Section):
    host: str = "127.0.0.1"
    """The address to listen on."""
    port: Annotated[int, Field(ge=0, le=65535)] = 8642
    """The port to listen on; 0 picks a free one."""
