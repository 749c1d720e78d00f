"""The pages, in a real browser."""

import re
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from tests.support.client import report
from tests.support.credentials import make_key, make_token
from tests.support.machine import free_port
from tests.support.site import HOSTS, Site
from tests.support.waiting import eventually

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def shared(module_stack):
    """db-3 is sick. A test that changes something does so to a host of its own."""
    with Site(module_stack.server(fast=True)) as site:
        site.fall_sick("db-3")
        yield site


def test_from_the_fleet_to_the_sick_hosts_charts(shared, page):
    requests, blocked = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: blocked.append(message.text) if message.type == "error" else None)
    response = page.goto(shared.daemon.url)
    assert "script-src 'self';" in response.headers["content-security-policy"]
    assert "unsafe" not in response.headers["content-security-policy"]
    expect(page.locator("h1")).to_have_text("1 host needs attention")
    expect(page.locator(".alert")).to_contain_text(re.compile(r"disk latency 480 ms; usually 2\S* ms; peers 2 ms"))
    expect(page.locator(".groups h3")).to_have_text(["db", "web"])

    page.locator(".alert").click()
    expect(page.locator(".feature").first).to_contain_text("disk latency")
    expect(page.locator(".chart[data-drawn]")).to_have_count(5)
    drawn = page.locator(".feature .plot").first.evaluate(
        "plot => plot.data.map(trace => [trace.name, trace.y.at(-1)])"
    )
    latest = dict(drawn)
    assert latest["disk latency"] == pytest.approx(480, rel=0.01)
    assert latest["expected from"] < latest["peers"] < latest["expected up to"] < 480
    assert all(url.startswith(shared.daemon.url) for url in requests)
    assert len(blocked) <= 1 and all("inline style" in text for text in blocked)  # plotly's stylesheet for maps
    threshold, log_p = page.locator(".halves .plot").last.evaluate("plot => plot.data.map(t => [t.name, t.y.at(-1)])")
    assert (threshold[0], log_p[0]) == ("log ε", "log p(x)") and log_p[1] < threshold[1]


def test_it_refreshes_without_wiping_what_is_typed(shared, page):
    page.goto(f"{shared.daemon.url}/host?name=web-5")
    page.get_by_role("searchbox").fill("half a na")
    page.get_by_role("button", name="Maintenance").click()
    page.get_by_label("Reason").fill("new <b>fans")
    shared.fall_sick("web-5")
    expect(page.locator(".diagnosis")).to_contain_text("disk latency 480 ms")
    expect(page.get_by_label("Reason")).to_be_focused()
    expect(page.locator(".search input")).to_have_value("half a na")

    page.get_by_label("For how long").fill("a while")
    page.get_by_role("button", name="Confirm").click()
    expect(page.locator("dialog")).to_contain_text("is not a duration")
    page.get_by_label("For how long").fill("2h")
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_contain_text("maintenance")
    expect(page.get_by_role("cell", name="new <b>fans")).to_be_visible()

    page.get_by_role("button", name="False").click()
    page.get_by_role("button", name="Confirm").click()
    expect(page.locator("button.chosen")).to_have_text("False")
    assert shared.incidents("host=web-5")[0]["verdict"] == "false"


def test_search(shared, page):
    page.goto(shared.daemon.url)
    page.get_by_role("searchbox").fill("DB")
    page.keyboard.press("Enter")
    expect(page.locator("td.name")).to_have_count(20)
    expect(page.locator("td.name").first).to_have_text("db-3")
    page.get_by_role("searchbox").fill("*-20")
    expect(page.locator("td.name")).to_have_count(2)
    page.get_by_role("searchbox").fill("web-1[0-9]")
    expect(page.locator("td.name")).to_have_count(10)


@pytest.mark.parametrize("path", ["", "host?name=db-3", "group?name=db", "incidents"])
def test_a_phone_in_the_dark(shared, page, path):
    page.set_viewport_size({"width": 360, "height": 740})
    page.emulate_media(color_scheme="dark")
    page.goto(f"{shared.daemon.url}/{path}")
    expect(page.get_by_text("disk latency 480 ms").first).to_be_in_viewport()
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    background = page.evaluate("getComputedStyle(document.body).backgroundColor")
    assert max(map(int, re.findall(r"\d+", background))) < 40


def test_users_text_stays_text_and_a_dead_daemon_shows(stack, page):
    daemon = stack.server(fast=True)
    host, group, feature = "<i>a/../b?#'\"", "</script><i>g", "</script><i>%{x}"
    query = urlencode({"name": host})

    def scored():
        daemon.post([report(host, {feature: 1}, group=group, labels={"team": "<i>t"})])
        return daemon.request(f"/api/v1/host?{query}").json()["features"]

    eventually(scored)
    page.goto(daemon.url)
    expect(page.locator(".groups h3")).to_have_text(group)
    page.locator(".row a").click()
    expect(page.locator(".feature h3")).to_have_text(feature)
    expect(page.locator(".feature .chart[data-drawn]")).to_have_count(1)
    labels = page.locator(".feature .plot").evaluate(
        """plot => {
            const x = plot._fullLayout.xaxis.d2c(plot.data.at(-1).x.at(-1));
            Plotly.Fx.hover(plot, {xval: x});
            return new Promise(done => setTimeout(() => done(plot.querySelector(".hoverlayer").textContent), 200));
        }"""
    )
    assert feature in labels
    assert page.locator("i").count() == 0
    daemon.kill()
    expect(page.get_by_role("alert")).to_contain_text("No news from monitord")


PROXIES = {
    "keeps the prefix": "location /ops/monitord { proxy_pass URL; }",
    "strips it": "location /ops/monitord/ { proxy_pass URL/; }",
    "rewrites it": "location /ops/monitord { rewrite ^/ops/monitord/?(.*) /$1 break; proxy_pass URL; }",
}


@pytest.mark.parametrize("proxy", PROXIES)
def test_rights_and_actions_behind_nginx_with_a_prefix(stack, browser, tmp_path, proxy):
    key, port = make_key(tmp_path / "key"), free_port()
    url = f"http://127.0.0.1:{port}/ops/monitord"
    server = {"auth": {"key_files": [key]}, "external_url": url}
    daemon = stack.server({"server": server}, fast=True, token=make_token(key, "admin", "write"))
    stack.nginx(PROXIES[proxy].replace("URL", daemon.url) + " location / { return 404; }", port)
    with Site(daemon) as site:
        site.fall_sick("db-3")
        (link,) = eventually(lambda: daemon.metrics().series("monitord_host_alert_info", host="db-3"))
        for right, buttons in (("read", 0), ("admin", 1)):
            with browser.new_context(http_credentials={"username": "", "password": make_token(key, right)}) as context:
                page = context.new_page()
                assert page.goto(link.labels["runbook_url"]).status == 200
                failed = []
                page.on("response", lambda answer, failed=failed: answer.status == 404 and failed.append(answer.url))
                page.goto(f"{url}?utm_source=slack")
                expect(page.locator(".tiles")).to_have_css("display", "grid")
                page.wait_for_event("response", lambda answer: "utm_source" in answer.url and answer.ok)  # a refresh
                page.locator(".alert").click()
                expect(page).to_have_url(link.labels["url"])
                page.goto(link.labels["url"] + "&utm_source=slack")
                assert [address for address in failed if "favicon" not in address] == []
                expect(page.locator(".chart[data-drawn]").first).to_be_visible()
                expect(page.get_by_role("button", name="Accept as normal")).to_have_count(buttons)
                if buttons:
                    page.get_by_role("button", name="Accept as normal").click()
                    page.get_by_role("button", name="Confirm").click()
                    expect(page.locator("h1")).to_have_text("db-3 normal")
                    page.get_by_role("link", name="Fleet").click()
                    expect(page.locator("h1")).to_have_text(f"All {len(HOSTS)} hosts look normal")


def test_an_unknown_host_gets_a_page_that_says_so(shared):
    response = shared.daemon.request("/host?name=db-33")
    assert response.status == 404 and "did you mean db-3?" in response.text
