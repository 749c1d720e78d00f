"""Apprise's own plugins, with each service's address replaced by a receiver on loopback."""

import json
import socket
import subprocess
import sys
from email import message_from_bytes, policy
from types import SimpleNamespace

import pytest
from aiosmtpd.controller import Controller
from apprise.plugins import opsgenie, pagerduty, slack, splunk

from monitord.config.notifications import ReceiverConfig
from monitord.config.root import Config
from monitord.server.notifications.incidents import Incident
from monitord.server.notifications.messages import Message, Writer
from monitord.server.notifications.receivers import Receiver
from monitord.server.notifications.threads import Change, Thread
from tests.support.machine import free_port
from tests.support.processes import run_monitord
from tests.support.stack import write_yaml

SECRET = "s3cretT0ken"
MARKUP = "@channel <!here> <@U123> <at>bob</at> [x](http://127.0.0.1/) <b>"


@pytest.fixture(autouse=True)
def _loopback_only(monkeypatch):
    resolve = socket.getaddrinfo

    def only_loopback(host, *rest, **options):
        assert host in ("127.0.0.1", "localhost")
        return resolve(host, *rest, **options)

    monkeypatch.setattr(socket, "getaddrinfo", only_loopback)


@pytest.fixture
def mailbox():
    mails = []

    async def keep(server, session, envelope):
        mails.append(message_from_bytes(envelope.content, policy=policy.default))
        return "250 OK"

    server = Controller(SimpleNamespace(handle_DATA=keep), "127.0.0.1", free_port())
    server.start()
    yield f"mailto://127.0.0.1:{server.port}?from=monitord@example.com&to=ops@example.com", mails
    server.stop()


def send(url, folder, *messages):
    for message in messages:
        Receiver(ReceiverConfig(url), "test", "test").send(message, folder)  # anew, as after a restart


def page_and_resolve():
    return [Message("monitord-1", step, True, 0, step, "disk latency 480 ms") for step in ("opened", "ended")]


def about_markup():
    engine = SimpleNamespace(hosts=SimpleNamespace(slots={MARKUP: 0}))
    thread = Thread("key", [Incident("id", "host", "@all", [MARKUP], 0)], False)
    daemon = SimpleNamespace(
        config=Config(), external_url="http://127.0.0.1:9733", labels=lambda _: {}, alert_text=lambda _: MARKUP
    )
    return Writer(engine, daemon).write(Change("opened", thread), 0)


def test_pagerduty_resolves_its_page(stack, monkeypatch, tmp_path):
    service = stack.webhook()
    monkeypatch.setitem(pagerduty.PAGERDUTY_API_LOOKUP, "us", service.url)
    send("pagerduty://routing@api", tmp_path, *page_and_resolve())
    page, resolve = service.notifications
    assert (page["event_action"], page["payload"]["severity"], page["dedup_key"]) == (
        "trigger",
        "critical",
        "monitord-1",
    )
    assert (resolve["event_action"], resolve["dedup_key"]) == ("resolve", "monitord-1")


def test_opsgenie_closes_its_alert(stack, monkeypatch, tmp_path):
    service = stack.webhook()
    service.answer = b'{"requestId": "r1"}'
    monkeypatch.setitem(opsgenie.OPSGENIE_API_LOOKUP, "us", service.url + "alerts")
    send("opsgenie://key", tmp_path, *page_and_resolve())
    assert service.notifications[0]["alias"] == "monitord-1"
    assert [path.partition("?")[0] for path in service.paths] == ["/alerts", "/alerts/r1/close"]


def test_splunk_on_call_recovers(stack, monkeypatch, tmp_path):
    service = stack.webhook()
    monkeypatch.setattr(splunk.NotifySplunk, "notify_url", service.url)
    send("splunk://route@key", tmp_path, *page_and_resolve())
    sent = [(one["entity_id"], one["message_type"]) for one in service.notifications]
    assert sent == [("monitord-1", "CRITICAL"), ("monitord-1", "RECOVERY")]


@pytest.mark.parametrize(
    "url", ["slack://T1/B2/C3", "mmost://{}/token", "workflow://{}/flow/signature", "json://{}/hook"]
)
def test_users_text_pings_nobody(url, stack, monkeypatch, tmp_path):
    service = stack.webhook()
    monkeypatch.setattr(slack.NotifySlack, "webhook_url", service.url)
    if url.startswith("workflow"):  # always https, so take what would be posted
        from requests import post

        monkeypatch.setattr("requests.post", lambda _, **options: post(service.url, **options))
    send(url.format(service.address), tmp_path, about_markup())
    text = json.dumps(service.notifications, ensure_ascii=False)
    assert "channel" in text and "bob" in text
    assert not [live for live in ("@channel", "@all", "<!", "<@", "<at>", "](", "<b>", '"mention"') if live in text]


def test_mail_reaches_a_real_smtp_server(mailbox, tmp_path):
    url, mails = mailbox
    send(url, tmp_path, about_markup())
    [mail] = mails
    assert mail["Subject"].startswith("Warning: ") and mail["To"] == "ops@example.com"
    assert "http://127.0.0.1:9733/host?name=%40channel" in mail.get_body(("plain",)).get_content()
    assert "<b>" not in mail.get_body().get_content()


def test_the_command_tries_each_receiver_and_shows_no_url(stack, mailbox, tmp_path):
    (url, mails), refusing = mailbox, stack.webhook()
    refusing.status = 403
    (tmp_path / "secrets").mkdir()
    (tmp_path / "secrets/mail").write_text(url + "\n")
    receivers = [{"name": "mail", "url_file": "secret_mail"}, {"url": f"json://{refusing.address}/{SECRET}"}]
    config = write_yaml(tmp_path / "server.yaml", {"notifications": receivers})
    done = run_monitord("notify", "--config", config)
    assert done.stdout.splitlines() == ["mail (E-Mail): sent", "notifications[1] (JSON): failed: it answered 403"]
    assert (done.returncode, done.stderr, len(mails)) == (1, "", 1)


@pytest.mark.parametrize("entry", [{"url": f"slak://{SECRET}"}, {"url_file": f"json://{SECRET}"}, f"json://{SECRET}"])
def test_a_bad_url_is_refused_without_being_shown(entry, tmp_path):
    done = run_monitord("check-config", write_yaml(tmp_path / "server.yaml", {"notifications": [entry]}))
    assert done.returncode == 2 and "notifications[0]" in done.stderr and SECRET not in done.stderr


def test_a_daemon_without_receivers_does_not_load_apprise():
    code = (
        "import sys, monitord.server.process, monitord.server.preflight as p;"
        "p.check(p.Config()); sys.exit('apprise' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
