"""What `make generate` writes is current."""

import pytest

from monitord.features import CATALOGUE
from tests.support.machine import CHECKOUT
from tools.generate import generated_files
from tools.reference import with_tables


@pytest.mark.parametrize("name", generated_files())
def test_generated_files_are_current(name):
    assert (CHECKOUT / name).read_text(encoding="utf-8") == generated_files()[name], "run `make generate`"


def test_a_stale_table_is_replaced_and_the_text_around_it_kept():
    page = with_tables("before\n<!--generated:catalogue-->\n|stale|\n<!--end-->\nafter\n")
    assert page.startswith("before\n") and page.endswith("<!--end-->\nafter\n") and "stale" not in page
    assert all(f"|`{name}`|" in page for name in CATALOGUE)
