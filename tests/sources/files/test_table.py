import bz2
import gzip
import json
import lzma
import random
from datetime import UTC, datetime

import duckdb
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from monitord.config.root import Config
from monitord.errors import UserError
from monitord.sources.files.chunks import open_in_time_order
from monitord.sources.files.database import open_database
from monitord.sources.files.table import read_table

START = 1_705_276_800  # 15 January 2024
HEADER = ["timestamp", "host", "cpu_busy_ratio", "queue", "label"]
ROWS = [
    [START + 60 * i, host, (i + 1) / 64, 1200.5 + i + len(host), int(i == 7)] for i in range(30) for host in ("a", "bb")
]


def text(rows=ROWS, header=HEADER, separator=",", end="\n"):
    return "".join(separator.join(map(str, row)) + end for row in [header, *rows])


def dated(form):
    return [[datetime.fromtimestamp(row[0], UTC).strftime(form), *row[1:]] for row in ROWS]


def records(table):
    cells = (table.values[:, table.features.index(name)] for name in ("cpu_busy_ratio", "queue"))
    hosts = (table.hosts[index] for index in table.host_index)
    return sorted(map(list, zip(table.times, hosts, *cells, table.labels, strict=True)))


SAVED_AS = {
    "clean.csv": text(),
    "tabs.tsv": text(separator="\t"),
    "windows.CSV": "\ufeff" + text(end="\r\n"),
    "glob [1] *?'.csv": text(),
    "german.csv": text(separator=";").replace(".", ",").replace(";12", ";1.2"),
    "thousands.csv": text([[*row[:3], f'"{row[3]:,}"', row[4]] for row in ROWS]),
    "titled.csv": "Fleet export\nRows,60\n\n" + text(),
    "padded-title.csv": "Fleet export,,,,\n,,,,\n" + text(),
    "empty-rows.csv": text(end="\n\n") + ",,,,\n  \n",
    "semicolon-and-tab.csv": text(separator=";\t"),
    "tags.csv": text([[*row, "a;b;c;d;e;f;g"] for row in ROWS], [*HEADER, "tags"]),
    "comma-in-title.csv": "Export, 15 January\n" + text(separator=";").replace(".", ",") + "Written by A, B\n",
    "spaced.csv": text(separator=", "),
    "trailing-separator.csv": text(end=",\n"),
    "index.csv": text([[i, *row] for i, row in enumerate(ROWS)], ["", *HEADER]),
    "headers.csv": text(header=["Time (UTC)", "HOSTNAME", "CPU Busy Ratio", "queue", "Is Anomaly"]),
    "reversed.csv": text([row[::-1] for row in ROWS], HEADER[::-1]),
    "shuffled-and-repeated.csv": text(random.Random(0).sample(ROWS + ROWS[:9], 69)),
    "jittered.csv": text([[row[0] + random.Random(i).uniform(-9, 9), *row[1:]] for i, row in enumerate(ROWS)]),
    "milliseconds.csv": text([[row[0] * 1000, *row[1:]] for row in ROWS]),
    "iso.csv": text(dated("%Y-%m-%dT%H:%M:%SZ")),
    "compact.csv": text(dated("%Y%m%d%H%M")),
    "offset.csv": text(dated("%Y-%m-%dT02:%M:%S+02:00")),
    "day-first.csv": text(dated("%d/%m/%Y %H:%M")),
    "month-first.csv": text(dated("%m/%d/%Y %I:%M:%S %p")),
    "date-and-time.csv": text(dated("%d.%m.%Y,%H:%M:%S"), ["Date", "Time", *HEADER[1:]]),
    "spreadsheet-days.csv": text([[row[0] / 86400 + 25569, *row[1:]] for row in ROWS]),
    "words.csv": text([[*row[:4], bool(row[4])] for row in ROWS]),
    "remarks.csv": text([[*row, '"two\nlines"'] for row in ROWS], [*HEADER, "remarks"]),
    "long.csv": text(
        [[*row[:2], HEADER[i], row[i], row[4]] for row in ROWS for i in (2, 3)], [*HEADER[:2], "metric,value,label"]
    ),
    "lines.jsonl": "".join(json.dumps(dict(zip(HEADER, row, strict=True))) + "\n" for row in ROWS),
    "packed.csv.gz": gzip.compress(text().encode()),
    "packed.csv.bz2": bz2.compress(text().encode()),
    "packed.csv.xz": lzma.compress(text().encode()),
}


@pytest.mark.parametrize("name", SAVED_AS)
def test_a_file_as_people_save_it_gives_the_clean_result(read, name):
    table = read(SAVED_AS[name], name)
    assert records(table) == ROWS
    assert (len(table.features), table.interval) == (2, 60)


@pytest.mark.parametrize("name", ["table.parquet", "table.csv.zst"])
def test_parquet_and_zstd(tmp_path, name):
    (tmp_path / "clean.csv").write_text(text(dated("%Y-%m-%d %H:%M:%S")))
    duckdb.connect().execute(f"COPY (FROM '{tmp_path}/clean.csv') TO '{tmp_path / name}'")
    assert records(read_table([tmp_path / name], Config())) == ROWS


REFUSED = [
    ("\n\n" + text(end="\n\n").replace("1203.5", "oops", 1), "row 11, column 'queue': 'oops' is not a number"),
    (text().replace("1201.5", "12 ms", 1), "row 2, column 'queue': '12 ms' is not in the same kind of unit"),
    ("a;b\n1,234;5\n", "'1,234' may mark decimals or thousands"),
    ("time,a\n01/02/2024 10:00,5\n", "may have the day or the month first"),
    (text() + "soon,x,1,2,0\n", "row 62, column 'timestamp': 'soon' cannot be read as a time"),
    (text().replace(",bb,", ",,", 1), "row 3, column 'host': the host is missing"),
    (text().replace(",1\n", ",2\n", 1), "row 16, column 'label': '2' is not a label"),
    ("a,label\n1,0\n2,-1\n", "row 3, column 'label': '-1' is not a label"),
    (text().replace("1202.5", "1202,5", 1), "row 3: more cells"),
    (text().replace(",1202.5", "", 1), "row 3: fewer cells"),
    (text().replace(",bb,", ',"bb,', 1), "row 3"),
    ("a,b\n1,2\n3,4,5\n6,7\n", "row 3: more cells"),
    ("a,A\n1,2\n", "both named"),
    (text([]), "no rows of numbers"),
    ("", "the file is empty"),
    (text().encode("utf-16"), "not UTF-8"),
    (text([[1] * 2001], [f"c{i}" for i in range(2001)]), "2,001 columns are more than"),
]


@pytest.mark.parametrize(("content", "message"), REFUSED, ids=[message for _, message in REFUSED])
def test_what_is_wrong_or_ambiguous_is_named(read, content, message):
    with pytest.raises(UserError, match=message):
        read(content)


def test_without_hosts_each_row_keeps_its_group(read):
    table = read("group,x\nweb,1\ndb,200\nweb,2\n,3\n")
    assert [table.groups[host] for host in table.host_index] == ["web", "db", "web", "default"]
    assert read("group,x\nweb,1\nweb,2\n").hosts == ["host"]


def test_a_quote_far_down_is_still_a_quote(read):
    start = "time,host,x\n" + "".join(f"{1_700_000_000 + 60 * minute},a,1\n" for minute in range(200))
    assert read(start + '1700012000,"a",2\n1700012060,a,"3"\n').values[-2:].tolist() == [[2], [3]]
    assert read(start + '1700012000,"a",2\n').hosts == ["a"]
    with pytest.raises(UserError, match="row 202"):
        read(start + '1700012000,"a,2\n1700012060,a,3\n')


def test_flags_settle_what_is_ambiguous(read):
    content = "when;box;a;id\n01/02/2024 10:00;x;1,234;7\n"
    columns = {"time": "when", "host": "Box"}
    table = read(
        content, columns=columns, ignore=["id"], decimal=",", time_format="%d/%m/%Y %H:%M", timezone="Asia/Tokyo"
    )
    assert table.times.tolist() == [datetime(2024, 2, 1, 1, tzinfo=UTC).timestamp()]
    assert (table.hosts, table.values.tolist()) == (["x"], [[1.234]])


def test_units_become_base_units(read):
    table = read("Time,a,b,c,d\n1,1.5 GiB,250 ms,12.5%,8 Mb/s\n2,0 B,2 s,0,1.5 kB/s\n")
    assert table.values.tolist() == [[1.5 * 2**30, 0.25, 0.125, 1e6], [0, 2, 0, 1500]]


def test_nothing_is_left_out_in_silence(read, notes):
    table = read("time,a,b,place\n1,1,inf,x\n1,1,inf,x\n2,n/a,3,y\n3,4")
    np.testing.assert_array_equal(table.values, [[1, np.nan], [np.nan, 3]])
    assert len(notes) == 4
    for words in ("cut short", "'place' is text", "1 repeated", "infinite"):
        assert words in "\n".join(notes)


@pytest.mark.parametrize("content", ["a,b\n3,4\n1,2\n1,2\n", "3,4\n1,2\n1,2\n", "a,b\n3,4\n,\n1,2\n1,2\n"])
def test_a_table_without_times_keeps_its_order_and_its_equal_rows(read, content):
    table = read(content)
    assert (table.values.tolist(), table.times, table.labels) == ([[3, 4], [1, 2], [1, 2]], None, None)


def test_columns_may_be_hosts(read):
    table = read("Time,10.0.0.1:9100,10.0.0.2:9100\n60,1,2\n120,3,\n", hosts_in_columns=True)
    assert [table.hosts[i] for i in table.host_index] == ["10.0.0.1", "10.0.0.2", "10.0.0.1"]
    assert table.values.tolist() == [[1], [2], [3]]


def test_names_that_differ_in_more_than_case_stay_apart(read):
    table = read("time,host,a\n1,app:80,1\n1,app:81,2\n1,app,3\n2,APP:80,4\n")
    assert len(table.hosts) == 3
    assert table.host_index[0] == table.host_index[3]


def test_a_host_with_a_steady_offset_keeps_its_times(read):
    times = [START + 60 * i + 55 + i % 3 for i in range(30)]
    assert read(text([[time, 1] for time in times], ["time", "a"])).times.tolist() == times


def test_a_folder_of_recordings_with_changing_columns_and_verdicts(tmp_path):
    (tmp_path / "samples-1.csv").write_text("timestamp,host,group,a\n10,x,web,1\n20,x,web,2\n")
    (tmp_path / "samples-2.csv").write_text("timestamp,host,group,b,a\n30,x,web,9,3\n40,x,web,9,4\n")
    (tmp_path / "labels.csv").write_text("host,start,end,label\nx,20,30,1\nx,30,35,\n")
    table = read_table([tmp_path], Config())
    np.testing.assert_array_equal(table.values, [[1, np.nan], [2, np.nan], [3, 9], [4, 9]])
    np.testing.assert_array_equal(table.labels, [0, 1, np.nan, 0])
    assert table.groups == ["web"]


@pytest.mark.parametrize("order", [lambda row: row[0], lambda row: row[1], lambda row: row[0] + 9 * ord(row[1])])
def test_chunks_are_in_time_order_and_hold_whole_intervals(tmp_path, monkeypatch, order):
    monkeypatch.setattr("monitord.sources.files.chunks._CHUNK_CELLS", 1)
    rows = sorted(([time, host, time] for host in "abc" for time in range(1500)), key=order)
    (tmp_path / "t.csv").write_text(text(rows, ["time", "host", "a"]))
    with open_in_time_order([tmp_path / "t.csv"], Config()) as table:
        chunks = [np.sort(chunk.times) for chunk in table.chunks(7)]
    assert np.concatenate(chunks).tolist() == np.repeat(range(1500), 3).tolist()
    assert len(chunks) > 3
    assert all(chunk[0] % 7 == 0 for chunk in chunks)


def test_duckdb_may_not_fetch_extensions():
    with open_database() as database:
        assert not database.value("SELECT current_setting('autoinstall_known_extensions')")
        assert not database.value("SELECT current_setting('autoload_known_extensions')")


@settings(derandomize=True, deadline=None, max_examples=15)
@given(st.lists(st.floats(-1e30, 1e30), min_size=1, max_size=8), st.sampled_from([",.", ";,", "\t."]))
def test_any_number_survives_any_dialect(tmp_path_factory, numbers, dialect):
    path = tmp_path_factory.mktemp("numbers") / "t.csv"
    path.write_text(text([[0.5, number] for number in numbers], ["a", "b"], dialect[0]).replace(".", dialect[1]))
    assert read_table([path], Config()).values[:, 1].tolist() == numbers


def test_a_host_that_samples_faster_than_the_rest_keeps_its_times(read):
    rows = [[START + 60 * i, host, i] for i in range(30) for host in "abcde"]
    rows += [[START + 20 * i, "fast", i] for i in range(90)]
    assert sorted(read(text(rows, ["time", "host", "a"])).times) == sorted(row[0] for row in rows)
