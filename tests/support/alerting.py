"""The shipped rules and Alertmanager config, with their waits cut to suit a test."""

import yaml

from tests.support.machine import CHECKOUT
from tests.support.stack import write_yaml


def shipped(name):
    return yaml.safe_load((CHECKOUT / "config" / name).read_text(encoding="utf-8"))


def shipped_rules(folder, wait="2s"):
    """The path of a copy in `folder`."""
    rules = shipped("prometheus/rules.yml")
    for rule in rules["groups"][0]["rules"]:
        rule["for"] = wait
    return write_yaml(folder / "rules.yml", rules)


def shipped_alertmanager(webhook, wait="1s"):
    """The config, with every receiver pointed at `webhook`; a notification's `receiver` tells them apart."""
    config = shipped("prometheus/alertmanager.yml")
    for route in (config["route"], *config["route"]["routes"]):
        route |= {"group_wait": wait, "group_interval": "1s"}
    for receiver in config["receivers"]:
        receiver["webhook_configs"] = [{"url": webhook.url}]
    return config
