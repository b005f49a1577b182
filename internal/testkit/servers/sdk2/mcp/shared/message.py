"""The envelope in which SDK 2.x passes a message between a transport and a session."""

import dataclasses


@dataclasses.dataclass
class SessionMessage:
    message: object
