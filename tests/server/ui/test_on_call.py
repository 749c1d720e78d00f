"""What an on-call user does with the pages, in a real browser."""

import random
import re
import time
from datetime import UTC, datetime, timedelta
from urllib.parse import parse_qs, urlsplit

import pytest
from playwright.sync_api import expect

from tests.support.client import report
from tests.support.credentials import make_key, make_token
from tests.support.site import HOSTS, REAL_TIME, Site
from tests.support.waiting import eventually

expect.set_options(timeout=30_000)

LONG = "k8s_production_europe-west4_payments_checkout_high-memory-pool-2027abc"
NODES = {f"checkout-high-memory-node-{number}": LONG for number in range(1, 21)}
LINKS = [
    {"title": "Graphs", "url": "https://graphs.example/d?host=${host}&from=${from}&to=${to}&cpu=$__all"},
    {"title": "Logs", "url": "https://logs.example/?group=${group}&since=${from_iso}"},
]


@pytest.fixture(scope="module")
def shared(module_stack):
    """A test that changes something does so to hosts of its own."""
    with Site(module_stack.server({"operations": {"links": LINKS}}, fast=True), hosts=HOSTS | NODES) as site:
        yield site


def confirm(page, button, note=None):
    page.get_by_role("button", name=button, exact=True).first.click()
    if note is not None:
        page.get_by_label("Note").fill(note)
    page.get_by_role("button", name="Confirm").click()
    expect(page.locator("dialog")).to_be_hidden()


def drawn(page, name):
    expect(page.locator(".feature .chart[data-drawn]").first).to_be_visible()
    return page.locator(".feature .plot").first.evaluate("(p, name) => p.data.find(t => t.name === name).y", name)


def test_a_selection_pauses_the_page_which_says_so_and_not_for_long(shared, page):
    page.clock.install()
    page.goto(shared.daemon.url)
    page.locator("h1").dblclick()
    expect(page.get_by_role("alert")).to_contain_text("Paused")
    shared.fall_sick("web-1")
    assert page.evaluate("getSelection().toString()")
    page.clock.set_system_time(time.time() + 60)
    expect(page.locator("h1")).to_have_text("1 host needs attention")
    expect(page.get_by_role("alert")).to_be_hidden()
    shared.recover("web-1")


def test_verdicts_and_their_notes(shared, page):
    def stored():
        (incident,) = shared.incidents("host=web-2")
        return incident["verdict"], incident["note"]

    shared.fall_sick("web-2")
    page.goto(f"{shared.daemon.url}/host?name=web-2")
    for note in ("<b>disk", "cable", "", "cable"):
        confirm(page, "Real", note)
        assert stored() == ("real", note)
    expect(page.locator("td.words", has_text="cable")).to_be_visible()
    confirm(page, "False")
    assert stored() == ("false", "")
    confirm(page, "Withdraw")
    assert stored() == (None, "")
    confirm(page, "False, and take it as normal", "a slower disk")
    expect(page.locator("td", has_text="accepted")).to_be_visible()
    assert stored() == ("false", "a slower disk")
    for words, expected in (
        (["false"], ("false", "a slower disk")),
        (["real"], ("real", "")),
        (["none", "--note", "unsure"], (None, "unsure")),
    ):
        assert shared.run("verdict", "web-2", *words).returncode == 0 and stored() == expected
    assert shared.post("verdict", incident="web-2", verdict="real", accept=True).status == 400


def test_a_forgotten_hosts_link_leads_to_its_incidents_and_their_charts(shared, page):
    shared.fall_sick("web-3")
    shared.recover("web-3")
    shared.silent.add("web-3")
    shared.wait_for("web-3", "silent")
    shared.post("forget", host="web-3")
    page.goto(f"{shared.daemon.url}/incidents")
    page.get_by_role("link", name="web-3", exact=True).click()
    expect(page.locator(".notice.info")).to_contain_text("web-3 has been forgotten")
    page.locator(".when a").click()
    own, peers = drawn(page, "disk latency"), drawn(page, "peers")
    assert max(filter(None, own)) == pytest.approx(480, rel=0.01) and max(filter(None, peers)) < 3


def test_links_to_users_own_tools_are_on_the_page_and_in_the_alert(shared, page):
    shared.fall_sick("web-4")
    page.goto(f"{shared.daemon.url}/host?name=web-4")
    query = parse_qs(urlsplit(page.get_by_role("link", name="Graphs").get_attribute("href")).query)
    since = int(shared.host("web-4")["since"])
    assert (query["host"], query["from"], query["cpu"]) == (["web-4"], [f"{since - 3600}000"], ["$__all"])
    (info,) = shared.daemon.metrics().series("monitord_host_alert_info", host="web-4")
    assert info.labels["links"].startswith(f"Graphs: https://graphs.example/d?host=web-4&from={since - 3600}000&")
    page.goto(f"{shared.daemon.url}/group?name=web")
    expect(page.locator(".links a")).to_have_text(["Logs ↗"])
    shared.recover("web-4")


@pytest.mark.parametrize("width", [1280, 360])
def test_long_names_and_reasons_stay_readable(shared, page, width):
    sick = next(iter(NODES))
    shared.fall_sick(sick)
    page.set_viewport_size({"width": width, "height": 800})
    for path in ("hosts?search=k8s_prod*", "incidents", ""):
        page.goto(f"{shared.daemon.url}/{path}")
        assert page.get_by_text("disk latency 480 ms").first.locator("..").bounding_box()["width"] >= 220
        assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.locator(".row a", has_text=sick).first.evaluate("a => a.scrollWidth <= a.clientWidth")
    tiles = sum(int(text) for text in page.locator(".tile b").all_text_contents())
    assert tiles == shared.daemon.request("/api/v1/status").json()["size"]
    page.goto(f"{shared.daemon.url}/hosts?search=k8s_prod*")
    expect(page.locator("td.name")).to_have_count(len(NODES))


def test_a_silent_group_is_one_line(shared, page):
    shared.silent |= {host for host, group in HOSTS.items() if group == "db"}
    page.goto(shared.daemon.url)
    expect(page.locator(".silence b")).to_have_text("All 20 hosts of db are silent")
    expect(page.locator(".chips a", has_text="db-")).to_have_count(0)


def test_a_shared_incident_is_one_row_with_its_members_inside(stack, page):
    hosts = {f"web-{number}": "web" for number in range(1, 201)}
    with Site(stack.server(fast=True), hosts=hosts) as site:
        site.fall_sick("web-200")
        site.sick |= {f"web-{number}" for number in range(1, 61)}
        eventually(lambda: any(one["members"] >= 60 for one in site.incidents("shared=true")))
        site.sick = set()
        eventually(lambda: not site.incidents("open=true"))
        site.fall_sick("web-199")
        for path in ("", "group?name=web", "incidents"):
            page.goto(f"{site.daemon.url}/{path}")
            row = page.locator(".incidents tbody tr", has_text=re.compile(r"6\d hosts in web"))
            expect(row.locator(".when")).to_contain_text(re.compile(r"UTC\s+to .*UTC, for"))
            expect(row.locator(".members a")).to_have_count(6)
            assert page.locator(".incidents tbody tr").count() <= 3
        earlier = datetime.now(UTC).date() - timedelta(2)
        for show, last_day, names in (
            ("open", "", ["web-199"]),
            ("all", str(earlier), []),
            ("shared", "", [" in web"]),
        ):
            page.get_by_label("Show").select_option(show)
            page.get_by_label("To", exact=True).fill(last_day)
            page.get_by_role("button", name="Filter").click()
            expect(page).to_have_url(re.compile(f"show={show}"))
            expect(page.locator("td.name")).to_have_text([re.compile(name) for name in names])
        page.locator("td.name a").click()
        assert max(filter(None, drawn(page, "disk latency"))) > 200 and page.locator("td.name").count() >= 60


@pytest.mark.parametrize("order", ["Worst first", "By name"])
def test_paging_shows_each_host_once_while_scores_move(stack, page, order):
    daemon, noise = stack.server(REAL_TIME), random.Random(0)
    names = [f"web-{number}" for number in range(1, 2001)]

    def move():
        daemon.post([report(name, {"x": noise.gauss(100, 1)}, group="web") for name in names])
        time = daemon.request("/api/v1/status?limit=0").json()["time"]
        eventually(lambda: daemon.request("/api/v1/status?limit=0").json()["scored_until"] > time)

    move()
    page.goto(f"{daemon.url}/hosts?limit=200")
    page.get_by_role("link", name=order).click()
    page.wait_for_url(re.compile("sort="))
    seen = []
    for first in range(1, 2000, 200):
        expect(page.locator("#live h2")).to_contain_text(f"{first:,} to ")
        shown, following = page.evaluate(
            """() => [[...document.querySelectorAll("td.name")].map(cell => cell.textContent),
                      document.querySelector(".pager > :last-child a")?.href]"""
        )
        seen += shown
        move()
        if following:
            page.goto(following)
    assert not following and (seen if order == "By name" else sorted(seen, key=names.index)) == names


def test_an_expired_token_asks_to_sign_in(stack, browser, tmp_path):
    key = make_key(tmp_path / "key")
    daemon = stack.server({"server": {"auth": {"key_files": [key]}}})
    token = make_token(key, "read", expires=time.time() + 6)
    with browser.new_context(http_credentials={"username": "", "password": token}) as context:
        page = context.new_page()
        page.goto(daemon.url)
        expect(page.locator("code").first).to_have_text(f"monitord agent --server {daemon.url}")
        expect(page.get_by_role("alert")).to_contain_text("Your token has expired")
        page.get_by_role("button", name="Sign in").click()
        expect(page.locator("h1")).to_have_text("Sign in to monitord")


def test_a_failed_action_says_what_that_means(site, page):
    page.goto(f"{site.daemon.url}/host?name=web-1")
    page.get_by_role("button", name="Maintenance").click()
    site.daemon.kill()
    page.get_by_role("button", name="Confirm").click()
    expect(page.locator("dialog")).to_contain_text("cannot be reached, so this may not have been done")


def test_a_maintenance_button_says_which_windows_it_ends(stack, page):
    def labels():
        page.goto(f"{site.daemon.url}/host?name=web-1")
        return re.findall(r"End|planned|Cancel(?: all \d+)?", " ".join(page.locator("td.number").all_inner_texts()))

    with Site(stack.server(fast=True)) as site:
        site.post("maintenance", host="web-1", duration="1h", start=time.time() + 1e7)
        assert labels() == ["Cancel"]
        site.post("maintenance", host="web-1", duration="1h", start=time.time() + 2e7)
        assert labels() == ["Cancel all 2"] * 2
        site.post("maintenance", host="web-1", duration="1d")
        assert sorted(labels()) == ["End", "planned", "planned"]


def test_a_value_sent_in_maintenance_is_drawn_at_its_time_and_is_not_called_expected_after_it(stack, page):
    with Site(stack.server(fast=True)) as site:
        site.post("maintenance", host="web-1", duration="1d")
        site.wait_intervals(10)
        changed = time.time()
        site.sick.add("web-1")
        site.wait_intervals(5)
        page.goto(f"{site.daemon.url}/host?name=web-1&series=disk_latency_seconds")
        values = drawn(page, "disk latency")
        times = page.locator(".feature .plot").first.evaluate("plot => plot.data.at(-1).x")
        high = [at for at, value in zip(times, values, strict=True) if value and value > 100]
        assert datetime.fromisoformat(high[0] + "Z").timestamp() > changed - 1.5
        confirm(page, "End")
        expect(page.locator(".diagnosis")).to_contain_text(re.compile("not judged yet|anomalous since", re.IGNORECASE))


def test_charts_outlive_a_crash(stack, page):
    with Site(stack.server({"server": {"snapshot_interval": "1s"}}, fast=True)) as site:
        site.fall_sick("web-1")
        site.recover("web-1")
        recovered = time.time()
        eventually(lambda: site.daemon.metrics().value("monitord_snapshot_last_success_timestamp_seconds") > recovered)
        site.daemon.kill()
        page.goto(f"{site.daemon.start().url}/host?name=web-1&series=disk_latency_seconds")
        assert max(filter(None, drawn(page, "disk latency"))) == pytest.approx(480, rel=0.01)


def test_a_host_with_hundreds_of_series_has_a_few_charts_and_a_table(stack, page):
    daemon = stack.server({"interval": "200ms"})
    series = {f'filesystem_used_ratio{{mountpoint="/data/{number}"}}': number / 1000 for number in range(400)}

    def scored():
        daemon.post([report("nas", series)])
        return daemon.request("/api/v1/host?name=nas").json()["features"]

    eventually(scored)
    page.goto(f"{daemon.url}/host?name=nas")
    expect(page.locator(".feature")).to_have_count(18)
    expect(page.locator(".series tbody tr")).to_have_count(400)
    page.get_by_role("link", name="(/data/377)").click()
    expect(page.locator(".feature").first).to_contain_text(re.compile(r"/data/377.*38%.*not modelled", re.DOTALL))
    assert drawn(page, page.locator(".feature h3").first.inner_text())[-1] == pytest.approx(37.7)
