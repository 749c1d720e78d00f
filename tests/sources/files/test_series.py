"""Different series stay apart: those of devices, of machines with a file each, and of long tables."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from monitord.config.loader import load_config
from monitord.config.root import Config
from monitord.errors import UserError
from monitord.series_names import series_name
from monitord.sources.files.chunks import open_in_time_order
from monitord.sources.files.table import read_table

START = 1_705_276_800


def lines(header, rows):
    return "".join(",".join(map(str, row)) + "\n" for row in [[header], *rows])


def columns(table):
    return {name: column.tolist() for name, column in zip(table.features, table.values.T, strict=True)}


@pytest.mark.parametrize("apart", [0, 0.001, 0.04])
def test_a_numbered_device_has_series_of_its_own(read, apart):
    rows = [[START + 5 * i + card * apart, "X1", card, 90 * card + i] for i in range(12) for card in (0, 1, 2)]
    table = read(lines("time,model,index,load", rows))
    assert columns(table) == {f'load{{index="{card}"}}': [90 * card + i for i in range(12)] for card in (0, 1, 2)}
    assert table.interval == 5


def test_devices_may_need_two_labels_and_a_word_among_numbers(read):
    cores = [(socket, core) for socket in "ab" for core in ("all", 0)]
    rows = [[START + i, *core, 10 * n + i / 8] for i in range(4) for n, core in enumerate(cores)]
    found = columns(read(lines("time,socket,core,busy", rows)))
    assert found['busy{core="all",socket="b"}'] == [20, 20.125, 20.25, 20.375]
    assert len(found) == 4


def test_a_device_that_comes_late_and_one_in_a_file_of_its_own(read):
    first = lines("time,host,disk,busy", [[START + i, "x", "sda", 1] for i in range(100)])
    second = lines("time,host,disk,busy", [[START + i, "x", "sdb", 2] for i in range(80, 100)])
    table = read({"1.csv": first, "2.csv": second})
    assert table.features == ['busy{disk="sda"}', 'busy{disk="sdb"}']
    assert np.nansum(table.values, axis=0).tolist() == [100, 40]


def test_a_column_that_only_describes_a_row_is_no_device(read):
    rows = [[START + i, ("ok", "slow")[i * i % 7 % 2], i % 3, i] for i in range(40)]
    assert read(lines("time,status,queue,load", rows + rows[:20])).features == ["queue", "load"]


def test_rows_that_nothing_tells_apart_are_refused_until_the_user_decides(read, tmp_path):
    content = lines("time,pid,load", [[START + i // 2, 100 + i, i % 2 * 50.5] for i in range(40)])
    with pytest.raises(UserError, match=r"'pid' as both 100 and 101 .* 20 of its 20 times.*--device-column"):
        read(content)
    with pytest.raises(UserError, match="--device-column"), open_in_time_order([tmp_path], Config()) as table:
        list(table.chunks(1))
    assert len(read(content, devices=[])) == 40
    assert 'load{pid="101"}' in read(content, devices=["PID"]).features


def test_devices_that_take_turns_are_apart_but_weekdays_are_not(read):
    rows = [[START + 20 * i, "abc"[i % 3], i % 3] for i in range(60)]
    table = read(lines("time,disk,busy", rows))
    assert (np.nanmean(table.values, axis=0).tolist(), table.interval) == ([0, 1, 2], 60)
    assert read(lines("time,day,busy", [[START + 86400 * i, f"d{i % 7}", i] for i in range(70)])).features == ["busy"]


def test_rows_a_moment_apart_with_no_device_column_are_refused(read):
    with pytest.raises(UserError, match="--device-column"):
        read(lines("time,load", [[START + i // 2 + i % 2 / 1000, i / 3] for i in range(40)]))


def test_a_devices_name_is_that_of_every_other_source(read):
    paths = ["C:\\", 'a "b", c', ""]
    rows = [[START + i, '"' + path.replace('"', '""') + '"', i] for i in range(3) for path in paths]
    assert set(read(lines("time,path,used", rows)).features) == {series_name("used", {"path": path}) for path in paths}


def test_a_few_rows_that_differ_are_named(read, notes):
    assert len(read(lines("time,load", [[START + i, i] for i in range(30)] + [[START, 7]]))) == 31
    assert "'load' as both 0 and 7" in notes[0]


def test_headings_of_series_are_read_back_unchanged_and_take_their_features_settings(read, tmp_path):
    names = ['queue{path="/A-b"}', 'queue{path="/a_b"}', r'disk_latency_seconds{a="1, 2",b="\"x\""}']
    header = ",".join('"' + name.replace('"', '""') + '"' for name in ["timestamp", *names])
    assert read(lines(header, [[START, 1, 2, 3]])).features == names
    (path := tmp_path / "monitord.yaml").write_text("features: {queue: {direction: up}}")
    feature = load_config(path).detection_for("default").feature
    assert (feature(names[0]).direction, feature(names[2]).unit, feature(names[2]).name) == ("up", "seconds", names[2])


@settings(derandomize=True, deadline=None, max_examples=8)
@given(st.integers(2, 5), st.randoms(use_true_random=False))
def test_every_value_stays_with_its_host_and_device_in_any_order(tmp_path_factory, count, random):
    rows = [[START + 60 * i, host, f"d{n}", random.random()] for i in range(4) for host in "xy" for n in range(count)]
    random.shuffle(rows)
    (path := tmp_path_factory.mktemp("devices") / "t.csv").write_text(lines("time,host,dev,a", rows))
    table = read_table([path], Config())
    found = {
        (time, table.hosts[host], name): value
        for time, host, values in zip(table.times, table.host_index, table.values, strict=True)
        for name, value in zip(table.features, values, strict=True)
    }
    assert found == {(time, host, f'a{{dev="{device}"}}'): value for time, host, device, value in rows}


def log(start, level, name="value"):
    return lines(f"time,{name}", [[START + 60 * i, level + i] for i in range(start, start + 10)])


@pytest.mark.parametrize(
    ("files", "hosts", "rows"),
    [
        ({"db.example.csv": log(0, 0), "web.csv": log(0, 50)}, ["db.example", "web"], 20),
        ({"db/cpu.csv": log(0, 0), "web/cpu.csv": log(4, 50)}, ["db", "web"], 20),
        ({"monday.csv": log(0, 0), "tuesday.csv": log(10, 50)}, ["host"], 20),
        ({"export.csv": log(0, 0), "later-export.csv": log(4, 0)}, ["host"], 14),
        ({"cpu.csv": log(0, 0, "cpu"), "memory.csv": log(0, 50, "memory")}, ["host"], 10),
    ],
)
def test_files_are_hosts_only_if_they_disagree_about_one_time(read, files, hosts, rows):
    table = read(files)
    assert (table.hosts, len(table)) == (hosts, rows)
    assert not np.isnan(table.values).any()


def test_a_long_table_with_annotations_and_tags(read):
    above = "#group,false,false,false,true,true\n#datatype,long,dateTime:RFC3339,double,string,string\n"
    blocks = (
        above
        + lines(
            ",table,_time,_value,_field,cpu",
            [["", n, f"2024-01-15T00:0{i}:00Z", n + i / 2, "idle", f"cpu{n}"] for i in range(3)],
        )
        for n in (0, 1)
    )
    assert columns(read("\n".join(blocks))) == {'idle{cpu="cpu0"}': [0, 0.5, 1], 'idle{cpu="cpu1"}': [1, 1.5, 2]}


def test_a_saved_answer_of_prometheus(read, notes):
    result = [
        {
            "metric": {"__name__": "temp", "instance": f"{host}:9100", "chip": chip},
            "values": [[START + 15 * i, str(level + i)] for i in range(3)],
        }
        for host, chip, level in (("x", "0", 40), ("x", "1", 70), ("y", "0", 20))
    ]
    answer = {"status": "success", "isPartial": True, "data": {"resultType": "matrix", "result": result}}
    table = read(json.dumps(answer, indent=1), "answer.json")
    assert (table.hosts, table.features) == (["x", "y"], ['temp{chip="0"}', 'temp{chip="1"}'])
    np.testing.assert_array_equal(table.values[table.times == START], [[40, 70], [20, np.nan]])
    assert "partial" in notes[0]


def test_many_small_files_fit_the_memory_limit(tmp_path, monkeypatch):
    monkeypatch.setattr("monitord.sources.files.chunks._SPILL_ABOVE_MIB", 16)
    for number in range(60):
        (tmp_path / f"vm{number:02}.csv").write_text(log(0, 100 * number))
    with open_in_time_order([tmp_path], Config()) as table:
        (chunk,) = table.chunks(60)
    assert chunk.values[chunk.host_index == chunk.hosts.index("vm42"), 0].tolist() == list(range(4200, 4210))


def test_flat_json_may_have_the_keys_of_an_answer(read):
    assert columns(read(json.dumps([{"status": 200, "data": 5}]), "flat.json")) == {"status": [200], "data": [5]}


def test_samples_at_random_moments_are_one_series(read):
    times = START + np.random.default_rng(0).exponential(0.5, 300).cumsum().round(4)
    assert read(lines("time,load", [[time, i / 3] for i, time in enumerate(times)])).times.tolist() == times.tolist()


def test_the_step_is_found_among_many_series(read):
    rows = [[START + 30 * i, host, f"m{n}", i] for i in range(2) for host in range(100) for n in range(101)]
    assert read(lines("time,host,metric,value", rows)).interval == 30
