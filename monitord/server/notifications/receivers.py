"""A configured receiver, and the one place that knows Apprise.

Nothing here passes on a URL, or any text of Apprise's, which may quote one.
"""

import hashlib
import logging
import re
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlencode

from monitord.config.notifications import ReceiverConfig
from monitord.config.root import Config
from monitord.errors import UserError
from monitord.secrets import read_secret
from monitord.server.notifications.messages import Message

if TYPE_CHECKING:
    from apprise import AppriseAsset, NotifyBase

_KEY_ARGUMENTS = ("dedup", "entity_id", "alias")  # what paging services call the key that ties a resolve to its page


class DeliveryError(Exception):
    """Its text is safe to show."""


class Receiver:
    def __init__(self, config: ReceiverConfig, name: str, identity: str) -> None:
        """`identity` finds its saved state."""
        self.config, self.name, self.identity = config, name, identity
        self._url = config.url.strip() if config.url else read_secret(config.url_file or "")
        service = _service(self._url) if self._url.isprintable() else None
        if service is None:
            raise UserError(f"{name}: Apprise cannot use this URL; give one, as its documentation of the service shows")
        self.service = str(service.service_name)
        arguments: dict[str, Any] = service.template_args
        can_map = "map" in arguments.get("action", {}).get("values", ())
        self._key_argument = next((key for key in _KEY_ARGUMENTS if can_map and key in arguments), None)

    @property
    def resolves(self) -> bool:
        return self._key_argument is not None

    def send(self, message: Message, storage: Path) -> None:
        """Blocks. In `storage`, services such as Opsgenie keep the ids that they need to close an alert."""
        from apprise import Apprise, AppriseAsset

        # The default images and links would have every reader's client call Apprise's site.
        asset = AppriseAsset(
            storage_path=str(storage) if self.resolves else None,
            storage_mode="flush",
            async_mode=False,
            service_timeout=0,  # or it sends from a pool, which a daemon that stops would wait for
            app_id="monitord",
            app_desc="monitord",
            app_url="",
            image_url_mask="",
            image_url_logo="",
        )
        kind = "success" if message.step == "ended" else "failure" if message.critical else "warning"
        if (service := _service(self._url_for(message), asset)) is None:
            raise DeliveryError("Apprise cannot use the URL")
        with Apprise(service, asset).notify(message.body, message.title, kind, body_format="text") as result:
            if not result:
                status = re.search(r"error=([1-5][0-9][0-9])\b", " ".join(entry.message for entry in result.logs()))
                raise DeliveryError(f"it answered {status[1]}" if status else "it cannot be reached, or refuses")

    def _url_for(self, message: Message) -> str:
        """What the user's URL sets stays."""
        arguments = {"overflow": "truncate"}
        if self._key_argument:
            arguments |= {"action": "map", self._key_argument: message.key}
        if re.match(r"(?i)(json|form)s?://", self._url):
            arguments |= {":key": message.key, ":step": message.step}
        added = {name: value for name, value in arguments.items() if not re.search(f"[?&]{name}=", self._url)}
        return self._url + ("&" if "?" in self._url else "?") + urlencode(added, safe=":")


def load_receivers(config: Config) -> list[Receiver]:
    """Raises `UserError`. Without receivers, Apprise is never imported."""
    receivers, seen = [], Counter[str]()
    for index, own in enumerate(config.notifications):
        digest = hashlib.sha256((own.url or own.url_file or "").encode()).hexdigest()[:8]
        seen[digest] += not own.name
        receivers.append(Receiver(own, own.name or f"notifications[{index}]", own.name or f"{digest} {seen[digest]}"))
    return receivers


def _service(url: str, asset: "AppriseAsset | None" = None) -> "NotifyBase | None":
    for library in ("apprise", "urllib3"):
        logger = logging.getLogger(library)
        logger.propagate, logger.handlers = False, logger.handlers or [logging.NullHandler()]
    from apprise import Apprise

    try:
        return Apprise.instantiate(url, asset)
    except Exception:  # its parsers' errors may quote the URL
        return None
