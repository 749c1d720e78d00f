"""What an operator sees and does: the pages, the JSON API, incidents, actions and recorded samples."""

from monitord.server.operations.part import Operations

__all__ = ["Operations"]
