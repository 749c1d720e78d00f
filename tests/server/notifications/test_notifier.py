"""A real daemon and its receivers."""

import signal
import socket

from tests.support.client import report
from tests.support.site import Site
from tests.support.stack import write_yaml
from tests.support.waiting import eventually

SECRET = "s3cretT0ken"


def receiver(webhook, **routing):
    return {"url": f"json://{webhook.address}/{SECRET}", **routing}


def titles(webhook, count):
    """Without the one ticket that comes first if db-7 is told of before it has turned critical."""

    def told():
        all_titles = [message["title"] for message in webhook.notifications]
        return all_titles[1:] if all_titles[:1] == ["Warning: db-7 is anomalous"] else all_titles

    eventually(lambda: len(told()) >= count, what=f"{count} messages")
    return told()


def test_each_receiver_hears_once_of_what_it_takes(stack):
    everything, pager, storage, web = (stack.webhook() for _ in range(4))
    hanging = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
    receivers = [
        {"url": f"json://127.0.0.1:{hanging.getsockname()[1]}/?rto=100"},
        receiver(everything),
        receiver(pager, severity="critical"),
        receiver(storage, labels={"team": "storage"}),
        receiver(web, groups="w*"),
    ]
    hosts = {"rules": [{"match": "db-*", "labels": {"team": "storage"}}]}
    operations = {"links": [{"title": "Logs", "url": "https://logs.example.com/${labels.team}"}]}
    daemon = stack.server({"notifications": receivers, "hosts": hosts, "operations": operations}, fast=True)
    with Site(daemon) as site:
        site.fall_sick("db-7")
        assert titles(everything, 1) == titles(pager, 1) == titles(storage, 1) == ["Critical: db-7 is anomalous"]
        assert "disk latency 480 ms; usually 2 ms" in everything.notifications[0]["message"]
        assert (
            f"{daemon.url}/host?name=db-7\nLogs: https://logs.example.com/storage"
            in everything.notifications[0]["message"]
        )
        site.recover("db-7")
        assert titles(pager, 2)[1:] == ["Resolved (recovered): db-7 is anomalous"]
        assert len({message["key"] for message in pager.notifications}) == 1

        site.silent |= {"web-1", "web-2", "web-3", "db-1"}
        assert titles(everything, 3)[2:] == ["Warning: 4 hosts are silent"]
        assert titles(storage, 3)[2:] == ["Warning: db-1 is silent"]
        site.silent.clear()
        assert titles(web, 2) == ["Warning: 3 hosts are silent", "Resolved (heard again): 3 hosts are silent"]
        assert len(pager.notifications) == 2
        assert daemon.stop() == 0


def test_messages_outlast_an_outage_and_a_crash(stack):
    webhook = stack.webhook()
    webhook.status = 503
    daemon = stack.server(fast=True)
    with Site(daemon) as site:
        write_yaml(daemon.config_file, {"notifications": [receiver(webhook, name="chat")]})
        daemon.signal(signal.SIGHUP)
        site.fall_sick("db-7")
        eventually(lambda: "cannot notify chat (JSON): it answered 503" in daemon.log)
        assert daemon.metrics().value("monitord_notifications_waiting", receiver="chat") in (1, 2)
        daemon.kill()
        webhook.status = 200
        daemon.start()
        assert titles(webhook, 1) == ["Critical: db-7 is anomalous"]
        eventually(lambda: 'waiting{receiver="chat"} 0' in daemon.request("/metrics").text)
        site.wait_intervals(2)
        daemon.stop()
        daemon.start()
        site.wait_intervals(5)
        site.post("accept", host="db-7")
        assert titles(webhook, 2)[1:] == ["Resolved (accepted): db-7 is anomalous"]
        shown = daemon.log + daemon.request("/metrics").text + (daemon.state_dir / "notifications.json").read_text()
        assert SECRET not in shown


def test_a_shared_incident_is_one_message(stack):
    webhook = stack.webhook()
    with Site(stack.server({"notifications": [receiver(webhook)]}, fast=True)) as site:
        site.sick |= {f"web-{number}" for number in range(1, 16)}
        assert titles(webhook, 1)[0].endswith(": 15 hosts of group web changed together")
        assert site.daemon.request("/" + webhook.notifications[0]["message"].rpartition("/")[2]).status == 200
        site.sick.clear()
        eventually(lambda: webhook.notifications[-1]["step"] == "ended")
        assert [one["step"] for one in webhook.notifications if one["step"] != "critical"] == ["opened", "ended"]


def test_a_message_names_its_suspect_and_pings_nobody(stack):
    webhook = stack.webhook()
    with Site(daemon := stack.server({"interval": "30s", "notifications": [receiver(webhook)]}, fast=True)) as site:
        usage = {"resource": "disk_write", "values": [0, 0, 5e7], "process": "@channel", "unit": "backup.service"}
        activity = {"kernel": "6.1", "activity": {"edges": [3600, 1200, 120, 0], "usage": [usage]}}
        site.sick.add("db-7")
        eventually(lambda: daemon.post(report("db-7", {}, group="db") | activity) and webhook.notifications)
    assert "Suspect: @\u200bchannel in backup.service writes 50 MB/s" in webhook.notifications[0]["message"]
