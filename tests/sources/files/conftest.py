import pytest

from monitord.config.root import Config
from monitord.sources.files.options import TableOptions
from monitord.sources.files.table import read_table


@pytest.fixture
def notes():
    return []


@pytest.fixture
def read(tmp_path, notes):
    """Reads one file's content, or a folder given as a dict of them."""

    def read(content, name="table.csv", **options):
        files = content if isinstance(content, dict) else {name: content}
        for each, text in files.items():
            (tmp_path / each).parent.mkdir(exist_ok=True)
            (tmp_path / each).write_bytes(text.encode() if isinstance(text, str) else text)
        return read_table([tmp_path / each for each in files], Config(), TableOptions(note=notes.append, **options))

    return read
