import pytest

MARKUP = "<img src=x onerror=document.title='run'></script>%{x}"


@pytest.mark.parametrize("name", ["evaluate", "inspect"])
def test_every_chart_is_drawn_offline_and_markup_stays_text(command, save, engines, page, tmp_path, name):
    frame = engines.rename(columns={"heat": MARKUP}).assign(host=["<b>a</b>", "b"] * 1020)
    report, requests = tmp_path / "report.html", []
    command(name, save(frame), "--report", report)
    page.on("request", lambda request: requests.append(request.url))
    page.set_viewport_size({"width": 1200, "height": 5000})
    page.goto(report.as_uri())
    page.wait_for_function("[...document.querySelectorAll('.chart')].every(box => box.dataset.drawn)")
    assert page.locator(".chart").count() >= 4
    assert requests == [report.as_uri()] and not page.locator("main img").count()
    assert MARKUP in page.inner_text("main") and "p(x) = ε" in page.locator(".chart.tall .legend").text_content()
