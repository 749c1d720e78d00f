"""The base of every part of the config file."""

from typing import Any

from msgspec import Struct, structs


class Section(Struct, frozen=True, forbid_unknown_fields=True):
    """Raise ValueError in `__post_init__` for a bad combination; the loader adds the file and the key path.

    The docstring under each key is its description in docs/configuration.md, which `make generate` updates.
    """

    def given(self) -> dict[str, Any]:
        """The keys of an override that are set."""
        return {key: value for key, value in structs.asdict(self).items() if value is not None}
