import io
import tracemalloc

import numpy as np
import pytest

from monitord import buffers
from monitord.detect.state.table import Table
from monitord.server.storage import snapshot

COLUMNS = {"mean": (np.float64, np.nan), "count": (np.int32, 7)}
LARGE = 1_100_000


def filled(size):
    table = Table(COLUMNS)
    table.grow(size)
    table.rows["mean"] = np.arange(size)
    return table


def restored(table):
    snapshot.write(file := io.BytesIO(), table.state())
    file.seek(0)
    (again := Table(COLUMNS)).restore(snapshot.read(file))
    return again


@pytest.mark.parametrize("size", [0, 3, LARGE])
@pytest.mark.parametrize("origin", [lambda table: table, restored], ids=["new", "restored"])
def test_growing_keeps_the_rows_and_any_older_view_of_them(size, origin):
    table = origin(filled(size))
    view = table.rows["mean"]
    for more in (1, LARGE):
        table.grow(size + more)
        assert np.array_equal(table.rows["mean"], np.append(view, np.full(more, np.nan)), equal_nan=True)
        assert (table.rows["count"] == 7).all()
    assert np.array_equal(view, np.arange(size))


@pytest.mark.parametrize("origin", [lambda table: table, restored], ids=["new", "restored"])
def test_a_large_table_grows_without_a_second_copy(origin, monkeypatch):
    table = origin(filled(LARGE))
    monkeypatch.delattr(buffers, "allocate")
    tracemalloc.start()
    table.grow(2 * LARGE)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < table.rows.nbytes / 100
    assert np.array_equal(table.rows["mean"][:LARGE], np.arange(LARGE))
