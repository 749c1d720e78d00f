"""How to reach another program's HTTP API."""

import re
from base64 import b64encode

from monitord.config.agent import Endpoint
from monitord.config.section import Section
from monitord.config.server import is_loopback
from monitord.secrets import read_secret, read_token


class ApiConfig(Section, frozen=True):
    url: str | None = None
    """The server, with any path prefix."""
    token_file: str | None = None
    """A bearer token."""
    username: str | None = None
    """For basic authentication."""
    password_file: str | None = None
    """Its password."""
    ca_file: str | None = None
    """Certificates to trust instead of the system's."""
    private_link: bool = False
    """Allows credentials over `http://` to another machine."""
    tenant: str | None = None
    """Sent as `X-Scope-OrgID`."""
    headers: dict[str, str] = {}
    """Further headers, without secrets."""

    @property
    def endpoint(self) -> Endpoint:
        raise NotImplementedError

    def credentials(self) -> list[str]:
        """The Authorization header, then the secrets within it. Read anew each time, since tokens rotate."""
        if self.token_file:
            token = read_token(self.token_file)
            return [f"Bearer {token}", token]
        if self.password_file:
            password = read_secret(self.password_file)
            pair = b64encode(f"{self.username}:{password}".encode()).decode()
            return [f"Basic {pair}", pair, password]
        return []

    def request_headers(self) -> dict[str, str]:
        return {
            **self.headers,
            **({"X-Scope-OrgID": self.tenant} if self.tenant else {}),
            **({"Authorization": credentials[0]} if (credentials := self.credentials()) else {}),
        }

    def _parse_url(self, program: str, port: int) -> Endpoint:
        url = self.url or ""
        if "@" in url or "?" in url:  # not quoted: it may hold a password
            raise ValueError("url takes no user, password or query; use username and password_file, or token_file")
        try:
            return Endpoint.parse(url)
        except ValueError:
            raise ValueError(f"{url!r} is not {program} URL; write one such as http://localhost:{port}") from None

    def _check_connection(self, section: str) -> None:
        if self.token_file and self.username:
            raise ValueError("give token_file, or username and password_file, but not both")
        if bool(self.username) != bool(self.password_file):
            raise ValueError("basic authentication needs both username and password_file")
        if self.url is not None:
            endpoint = self.endpoint
            protected = endpoint.tls or is_loopback(endpoint.host) or self.private_link
            if (self.token_file or self.username) and not protected:
                raise ValueError(
                    f"the credentials would travel to {self.url} in clear; use https://, "
                    f"or set {section}.private_link: true if a VPN or a private network protects the link"
                )
        for name, value in {**self.headers, "X-Scope-OrgID": self.tenant or ""}.items():
            if not re.fullmatch(r"[A-Za-z0-9_-]+", name):
                raise ValueError("a header's name takes only letters, digits, - and _")
            if name.lower() == "authorization":
                raise ValueError("credentials do not belong in headers; use token_file, or username and password_file")
            if not (value.isascii() and value.isprintable()):
                raise ValueError(f"the header {name} must be one line of ASCII text")
