"""All that a config needs from outside itself. Start-up, reload and `check-config` share it."""

import ssl

from monitord.config.root import Config
from monitord.config.server import TlsConfig, is_loopback
from monitord.errors import UserError
from monitord.secrets import secret_path
from monitord.server.http.access import Authoriser
from monitord.server.http.listener import Security
from monitord.server.incidents.planner import Sources
from monitord.server.notifications.receivers import load_receivers
from monitord.sources.prometheus.source import Source


def check(config: Config) -> Security:
    """Raises `UserError` for what the daemon would refuse. Binds nothing and writes nothing."""
    server = config.server
    if not is_loopback(server.address.host):
        if not server.auth.key_files:
            raise UserError(
                f"server.listen: {server.listen} can be reached from other machines, so it needs credentials; "
                "make a key with `monitord token init FILE` and name it in server.auth.key_files"
            )
        if not (server.tls.cert_file or server.private_link):
            raise UserError(
                f"server.listen: tokens would travel to {server.listen} in clear; set server.tls.cert_file and "
                "key_file, or server.private_link: true if a proxy or a private network protects the link"
            )
    if config.prometheus.url:
        Source(config).client.close()  # reads its secrets and certificates
    load_receivers(config)
    Sources.load(config)
    return Security(Authoriser(config), _load_tls(server.tls))


def _load_tls(tls: TlsConfig) -> ssl.SSLContext | None:
    if not (tls.cert_file and tls.key_file):
        return None
    certificate, key = secret_path(tls.cert_file), secret_path(tls.key_file)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.minimum_version = ssl.TLSVersion.TLSv1_2
    context.num_tickets = 0  # agents keep their connection rather than resume, and tickets slow each handshake
    try:
        context.load_cert_chain(certificate, key, password="")  # without one, OpenSSL would ask at the terminal
    except OSError as error:
        cause = "they must be PEM, match, and have no passphrase" if isinstance(error, ssl.SSLError) else error.strerror
        raise UserError(f"server.tls: cannot load {certificate} with the key {key}: {cause}") from None
    return context
