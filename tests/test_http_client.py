import gzip
import ssl
from contextlib import closing

import pytest

from monitord.config.agent import Endpoint
from monitord.http_client import Connection, tls_context
from tests.agent.receiver import Receiver
from tests.support.credentials import make_private_authority


def post(url, tls=None, **options):
    with closing(Connection(Endpoint.parse(url), tls, 30)) as connection:
        return connection.request("/", {}, b"{}", **options)


def test_an_authority_made_by_plain_openssl_is_trusted_and_no_other(stack, tmp_path_factory):
    (section, ours), (_, theirs) = (make_private_authority(tmp_path_factory.mktemp("ca")) for _ in range(2))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(section["cert_file"], section["key_file"])
    url = stack.enter_context(Receiver(tls=context)).url
    assert post(url, tls_context(ours, "ca_file")).status == 204
    for address, ca_file in ((url, theirs), (url, None), (url.replace("127.0.0.1", "localhost"), ours)):
        with pytest.raises(ssl.SSLCertVerificationError):
            post(address, tls_context(ca_file, "ca_file"))


def test_only_a_named_authority_is_spared_the_strict_checks(tmp_path):
    default = ssl.create_default_context().verify_flags
    assert tls_context(None, "ca_file").verify_flags == default
    named = tls_context(make_private_authority(tmp_path)[1], "ca_file")
    assert named.verify_flags == default & ~ssl.VERIFY_X509_STRICT


def test_unpacking_stops_at_the_limit(stack):
    answer = (200, {"Content-Encoding": "gzip"}, gzip.compress(bytes(10_000_000)))
    assert post(stack.enter_context(Receiver(lambda *_: answer)).url, limit=1000).body == bytes(1001)
