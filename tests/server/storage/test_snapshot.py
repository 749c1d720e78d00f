import errno
import io
import os
import struct
import time
import tracemalloc
import zlib
from contextlib import suppress

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from monitord.config.root import Config
from monitord.config.server import ServerConfig
from monitord.detect.engine import Engine
from monitord.errors import UserError
from monitord.samples import Samples
from monitord.server.storage import snapshot
from monitord.server.storage.disk import Disk
from monitord.server.storage.folder import CURRENT, DRAFT, PREVIOUS, StateFolder, state_folder

numeric = arrays.arrays(
    st.sampled_from(["?", "i1", "u2", "i8", "f2", "f4", "f8"]), arrays.array_shapes(min_dims=0, min_side=0)
)
leaves = st.none() | st.floats() | st.integers(-(2**63), 2**63 - 1) | st.text() | numeric
states = st.dictionaries(st.text(), st.recursive(leaves, lambda inner: st.dictionaries(st.text(), inner), max_leaves=5))


def written(state):
    file = io.BytesIO()
    snapshot.write(file, state)
    return file.getvalue()


def sealed(content):
    content = snapshot.preamble() + content
    return io.BytesIO(content + struct.pack("<I", zlib.crc32(content)))


SAMPLE = written({"names": ["a", "b"], "mean": np.arange(6.0).reshape(2, 3), "since": float("nan")})


@given(states)
def test_what_is_written_is_read_back(state):
    again = snapshot.read(io.BytesIO(written(state)))
    np.testing.assert_equal(again, state)
    assert written(again) == written(state)


def test_every_flipped_bit_and_every_truncation_is_noticed():
    for place in range(len(SAMPLE)):
        flips = (SAMPLE[:place] + bytes([SAMPLE[place] ^ 1 << bit]) + SAMPLE[place + 1 :] for bit in range(8))
        for damaged in (SAMPLE[:place], *flips):
            with pytest.raises(snapshot.Corrupt):
                snapshot.read(io.BytesIO(damaged))


@given(st.lists(st.tuples(st.integers(0, len(SAMPLE) - 21), st.integers(0, 255)), min_size=1, max_size=4))
def test_damage_under_a_right_checksum_gives_a_state_or_a_plain_error(edits):
    content = bytearray(SAMPLE[16:-4])
    for place, byte in edits:
        content[place] = byte
    with suppress(ValueError):
        assert isinstance(snapshot.read(sealed(content)), dict)


@pytest.mark.parametrize("description", [("|O8", [1]), ("<f8", [10**12]), ("<f8", [-1, -1]), ("<U1", [1])])
def test_an_array_of_objects_or_beyond_the_file_is_refused(description):
    tree = msgspec.msgpack.encode({"a": msgspec.msgpack.Ext(1, msgspec.msgpack.encode(description))})
    with pytest.raises(ValueError, match="decoded"):
        snapshot.read(sealed(struct.pack("<Q", len(tree)) + tree + bytes(64)))


def test_a_large_view_is_written_without_a_whole_copy(tmp_path):
    view = np.random.default_rng(0).random((2, 8, 400_000))[..., :300_000]
    tracemalloc.start()
    with (tmp_path / "file").open("wb") as file:
        snapshot.write(file, {"view": view})
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < view.nbytes / 8
    with (tmp_path / "file").open("rb") as file:
        assert np.array_equal(snapshot.read(file)["view"], view)


def test_samples_that_wait_for_their_interval_are_saved_too():
    engine, times, values = Engine(Config()), np.array([3.0, 4.0, 5.0]), np.array([[1.0], [2.0], [4.0]])
    engine.add(Samples(["a", "b"], ["web", "db"], ["x"], np.array([0, 1, 1]), times, values))
    restored = Engine.restore(Config(), snapshot.read(io.BytesIO(written(engine.state()))))
    assert [value for results in restored.advance(10) for value in results.values[0]] == [1, 3]


@pytest.fixture
def store(tmp_path):
    store = StateFolder(tmp_path)
    for number in (1, 2):
        store.start_writing(tmp_path / DRAFT, {"number": number})()
        store.publish_snapshot()
    return store


def latest(store):
    return store.load(lambda state: state["number"], CURRENT, PREVIOUS)


def test_a_corrupt_snapshot_is_set_aside_for_the_previous_one(store, tmp_path):
    assert latest(store) == 2
    (tmp_path / CURRENT).write_bytes(b"junk")
    assert (latest(store), store.corrupt) == (1, 1)
    assert (tmp_path / "snapshot.corrupt").read_bytes() == b"junk"


def test_a_newer_format_is_refused_untouched(store, tmp_path):
    (tmp_path / CURRENT).write_bytes(snapshot.preamble(snapshot.VERSION + 1) + b"anything")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(UserError, match="newer monitord"):
        latest(store)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_an_intact_snapshot_that_cannot_be_used_is_refused_untouched(store, tmp_path):
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(UserError, match=r"snapshot is intact.*KeyError\('renamed'\)"):
        store.load(lambda state: state["renamed"], CURRENT, PREVIOUS)
    assert ({path: path.read_bytes() for path in tmp_path.iterdir()}, store.corrupt) == (before, 0)


@pytest.mark.parametrize(("version", "steps"), [(1, "abc"), (2, "c"), (3, "")])
def test_an_older_format_takes_every_later_step_in_order(monkeypatch, version, steps):
    def step(name):
        return lambda state: {"steps": state["steps"] + name}

    monkeypatch.setattr(snapshot, "VERSION", 3)
    content = snapshot.preamble(version) + written({"steps": ""})[16:-4]
    file = io.BytesIO(content + struct.pack("<I", zlib.crc32(content)))
    assert snapshot.read(file, {1: [step("a"), step("b")], 2: [step("c")]}) == {"steps": steps}


def test_a_full_disk_leaves_both_snapshots_and_no_draft(store, tmp_path):
    (tmp_path / "snapshot.tmp").symlink_to("/dev/full")
    with pytest.raises(OSError) as caught:
        store.start_writing(tmp_path / DRAFT, {"number": 3})()
    assert caught.value.errno == errno.ENOSPC
    assert ({path.name for path in tmp_path.iterdir()}, latest(store)) == ({CURRENT, PREVIOUS}, 2)


def test_a_snapshot_holds_the_state_as_it_was_when_writing_began(store, tmp_path):
    os.mkfifo(path := tmp_path / "held")  # nothing is written until there is a reader
    means = np.zeros(1_000_000)
    finish = store.start_writing(path, {"means": means})
    means += 1
    assert not snapshot.read(io.BytesIO(path.read_bytes()))["means"].any()
    with pytest.raises(OSError, match="seek"):
        finish()


def test_a_snapshot_is_written_even_if_no_process_can_be_started(store, tmp_path, monkeypatch):
    def refuse():
        raise OSError(errno.ENOMEM, "Cannot allocate memory")

    monkeypatch.setattr(os, "fork", refuse)
    assert store.start_writing(tmp_path / DRAFT, {"number": 3})() == (tmp_path / DRAFT).stat().st_size
    store.publish_snapshot()
    assert latest(store) == 3


def test_a_state_that_cannot_be_encoded_fails_and_leaves_no_draft(store, tmp_path):
    with pytest.raises(OSError):
        store.start_writing(tmp_path / DRAFT, {"number": object()})()
    assert not (tmp_path / DRAFT).exists()


def test_a_disk_that_is_slow_but_answers_is_waited_for(tmp_path):
    disk = Disk(patience=2)

    def crawl():
        with disk.create(tmp_path / "file") as file:
            for _ in range(30):
                time.sleep(0.1)
                file.write(b"x")
            return file.tell()

    assert disk.run(crawl) == 30


def test_the_state_folder_is_systemds_or_else_the_users(monkeypatch, tmp_path):
    for name in ("STATE_DIRECTORY", "XDG_STATE_HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    assert state_folder(ServerConfig()) == tmp_path / ".local/state/monitord"
    monkeypatch.setenv("STATE_DIRECTORY", "/var/lib/a:/var/lib/b")
    assert str(state_folder(ServerConfig())) == "/var/lib/a"
    assert state_folder(ServerConfig(state_dir=tmp_path)) == tmp_path
