import os
import time
from urllib.request import urlopen

import pytest
from hypothesis import given
from hypothesis import strategies as st
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, generate_latest

from monitord.agent.collectors.exposition import parse_exposition
from monitord.features import CATALOGUE
from monitord.series_names import split_series


@pytest.fixture
def folder(host, tmp_path):
    (tmp_path / "prom").mkdir()
    host.start(textfile_directory=str(tmp_path / "prom"))
    return tmp_path / "prom"


def write(path, text, seconds_ago=0):
    """As jobs are told to: to another name, then renamed."""
    draft = path.with_suffix(".tmp")
    draft.write_bytes(text if isinstance(text, bytes) else text.encode())
    os.utime(draft, (time.time() - seconds_ago,) * 2)
    draft.replace(path)


def custom(features):
    return {name: value for name, value in features.items() if split_series(name)[0] not in CATALOGUE}


def about(features):
    return pytest.approx(features, rel=0.3)  # a busy machine may pause between the write and the sample


def test_it_reads_what_the_official_client_writes():
    registry = CollectorRegistry()
    Gauge("queue_depth", "Waiting.", ["queue"], registry=registry).labels('a "b", {c}\\').set(4)
    Gauge("disks_total", "A gauge, despite its name.", registry=registry).set(2)
    Counter("jobs", "Done.", registry=registry).inc(3)
    Histogram("wait_seconds", "Waits.", registry=registry).observe(0.5)
    gauges, counters = parse_exposition(generate_latest(registry))
    assert gauges == {r'queue_depth{queue="a \"b\", {c}\\"}': 4, "disks_total": 2}
    assert counters == {"jobs_per_second": 3, "wait_seconds_count_per_second": 1, "wait_seconds_sum_per_second": 0.5}


@pytest.mark.parametrize(
    "text",
    [
        'depth{a="1",b="2"} 7\n',
        'depth{b="2",a="1",} 7.0\n',
        '\ufeff# HELP depth Deep.\r\n\r\n  depth { a = "1" , b="2", c="" }\t+7e0 \r\n',
    ],
)
def test_spelling_does_not_change_a_feature(host, folder, text):
    write(folder / "a.prom", text)
    assert custom(host.sample()) == {'depth{a="1",b="2"}': 7}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("ok 1\ndepth\n", "line 2: expected"),
        ("depth 1,5\n", "line 1: expected"),
        ("depth 1 1700000000000\n", "no timestamp"),
        ("depth{a=1} 1\n", "line 1: expected"),
        ("ok 1\ndepth 12", "line 2: it does not end in a newline"),
        (b"depth 1\xff\n", "utf-8"),
        pytest.param("#" * 2**21, "larger than 1 MiB", id="huge"),
        pytest.param("depth{" + 'a="b" , ' * 100_000 + "\n", "line 1: it is longer", id="endless labels"),
    ],
)
def test_a_bad_file_is_skipped_alone_and_reported_once(host, folder, caplog, text, cause):
    write(folder / "bad.prom", text)
    write(folder / "good.prom", "fine 1\n")
    assert custom(host.sample()) == custom(host.sample()) == {"fine": 1}
    (message,) = caplog.messages
    assert "bad.prom is skipped" in message
    assert cause in message
    write(folder / "bad.prom", "mended 2\n")
    assert custom(host.sample()) == {"fine": 1, "mended": 2}


def test_it_agrees_with_node_exporter(stack, host, folder):
    only_files = ("--collector.disable-defaults", "--collector.textfile", f"--collector.textfile.directory={folder}")
    exporter = stack.node_exporter(*only_files)
    whole = b'# HELP q A 5" caf\xe9.\n# TYPE q GAUGE\nq{a=" x # y "}1234\n\n\tq {a="\\"\\\\\\n}",} -1e3\nqq\t5\n'
    odd = [b"q 1\nq 2\nqq 3\n", b"# caf\xe9\nq 1\n", b"q 1\n  ", b"# TYPE q\nq{} 1\n# EOF\n"]
    bad_lines = [b'q{a="\xe9"} 1', b'q{a="1",a="2"} 1', b'q{a="1" b="2"} 1', b"q 1 0", b"q 1_0", b"q 1 # why", b"q"]
    for text in [*odd, *(b"qq 1\n%b\n" % line for line in bad_lines), *(whole[:n] for n in range(len(whole) + 1))]:
        write(folder / "a.prom", text)
        with urlopen(f"http://{exporter.address}/metrics") as scrape:
            lines = [line for line in scrape.read().decode(errors="replace").split("\n") if line.startswith("q")]
        assert custom(host.sample()) == {name: float(n) for name, n in (line.rsplit(" ", 1) for line in lines)}, text


def test_types_hold_where_families_interleave():
    text = b'# TYPE a counter\n# TYPE b_total gauge\na{x="1"} 1\nb_total 2\na{x="2"} 3\n'
    assert parse_exposition(text) == ({"b_total": 2}, {'a_per_second{x="1"}': 1, 'a_per_second{x="2"}': 3})


@given(st.text('ab_{}=",\\ \n#1.TYPE'))
def test_any_text_gives_numbers_or_names_a_line(text):
    try:
        gauges, counters = parse_exposition(f"{text}\n".encode())
    except ValueError as error:
        assert str(error).startswith("line ")
    else:
        assert all(isinstance(value, float) for value in (gauges | counters).values())


def test_only_regular_prom_files_are_read_and_a_removed_one_is_forgotten(host, folder):
    os.mkfifo(folder / "pipe.prom")
    (folder / "folder.prom").mkdir()
    (folder / "a.prom.123").write_text("draft 1\n")
    write(folder / "a.prom", "depth 1\n")
    assert custom(host.sample()) == {"depth": 1}
    (folder / "a.prom").unlink()
    assert custom(host.sample()) == {}


def test_nothing_that_the_server_would_refuse_is_sent(host, folder, caplog):
    write(
        folder / "a.prom", f'a NaN\nb +Inf\nc 1e31\n{"d" * 201} 1\ne{{x="\x1b"}} 1\nload_per_core 9\nHost 1\nkept 1\n'
    )
    write(folder / "b.prom", "kept 2\n" + "".join(f"many_{number} 1\n" for number in range(500)))
    features = host.sample()
    assert features["load_per_core"] == 0.5
    assert custom(features) == {"kept": 1} | {f"many_{number}": 1 for number in range(99)}
    assert len(caplog.messages) == 4


def test_a_counter_becomes_a_rate_and_a_reset_is_missing(host, folder):
    rates = []
    for count in (1000, 1050, 1050, 3, 23):
        write(folder / "a.prom", f"# TYPE jobs counter\njobs {count}\n")
        rates.append(custom(host.sample()))
    assert rates == [{}, about({"jobs_per_second": 5}), {"jobs_per_second": 0}, {}, about({"jobs_per_second": 2})]


def test_a_slow_job_gives_a_steady_rate_until_it_stops(host, folder):
    write(folder / "a.prom", "jobs_total 0\n", seconds_ago=50)
    host.sample()
    write(folder / "a.prom", "jobs_total 600\n")
    rates = [host.sample()["jobs_per_second"] for _ in range(30)]
    assert rates[:12] == about([10] * 12)
    assert rates[-1] == 0


@pytest.mark.parametrize("step", [-86_400, 86_400])
def test_a_clock_step_gives_no_absurd_rate(host, folder, step):
    write(folder / "a.prom", "jobs_total 0\n")
    for _ in range(6):
        host.sample()
    write(folder / "a.prom", "jobs_total 600\n", seconds_ago=step)
    assert host.sample()["jobs_per_second"] == about(10)


def test_a_missing_folder_costs_only_its_own_features(host, caplog):
    assert "load_per_core" in host.start(textfile_directory="/no/such/folder").sample()
    assert "/no/such/folder" in caplog.text
