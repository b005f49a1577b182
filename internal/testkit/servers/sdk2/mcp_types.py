"""SDK 2.x keeps its types in a package of this name, by which the hook knows it."""

import pydantic


class Message(pydantic.BaseModel, extra="allow"):
    """Any JSON-RPC message."""


jsonrpc_message_adapter = pydantic.TypeAdapter(Message)
