from benchmarks.__main__ import PAGE, with_rows


def test_a_run_replaces_its_own_rows_and_keeps_the_rest():
    page, names = PAGE.read_text(encoding="utf-8"), ["a", "b"]
    page = with_rows(page, {"a": ["| `a` | old |"], "b": [r"| `b` | \1 kept |"]}, names)
    page = with_rows(page, {"a": ["| `a` | new |"], "b": []}, names)
    assert "| `a` | new |\n| `b` | \\1 kept |\n" in page
    assert "| old |" not in page and page.count("Measured on") == 1 and "## Method" in page
