"""What loggers write around their rows: titles, further headers, remarks, and times that need context."""

from datetime import UTC, datetime

import pytest

from monitord.errors import UserError


def moment(*parts):
    return datetime(*parts, tzinfo=UTC).timestamp()


def test_headers_that_repeat_and_a_restart_line_are_skipped(read, notes):
    header = "# host;timestamp;a;b\n"
    table = read(f"{header}x;60;1;2\n{header}x;120;3;4\nx;130;RESTART\t(4 CPU)\n{header}x;180;5;6\n")
    assert table.values.tolist() == [[1, 2], [3, 4], [5, 6]]
    assert [note.split(", ")[1] for note in notes] == ["row 5: a remark; left out"]


def test_a_later_header_brings_its_own_columns(read):
    first = "host;time;a\n" + "".join(f"x;{60 * i};{i}\n" for i in range(150))
    second = "host;time;disk;b;c;d;e\n" + "".join(f"x;{60 * i};sd{d};1;2;3;{i}\n" for i in range(150) for d in "ab")
    table = read(first + second)
    assert table.values.shape == (150, 9)
    assert table.values[:, table.features.index('e{disk="sdb"}')].tolist() == table.values[:, 0].tolist()


def test_an_error_in_a_later_section_names_its_own_row_and_column(read):
    with pytest.raises(UserError, match="row 6, column 'b': 'oops' is not a number"):
        read("time,a\n1,1\n2,2\ntime,b\n1,3\n2,oops\n")


@pytest.mark.parametrize(
    ("days", "options"),
    [(("31-12", "01-01"), {}), (("Dec-31", "Jan-01"), {}), (("31~12", "01~01"), {"time_format": "%d~%m %H:%M:%S"})],
)
def test_title_lines_give_the_host_the_year_and_the_headings_that_span(read, days, options):
    title = '"Logger 2.0"\n"Host:","db-7",,"Date:","31 Dec 2023 23:59:55 UTC"\n"system","disk",,"swap"\n'
    table = read(f"{title}time,read,write,read\n{days[0]} 23:59:55,1,2,3\n{days[1]} 00:00:00,4,5,6\n", **options)
    assert table.times.tolist() == [moment(2023, 12, 31, 23, 59, 55), moment(2024, 1, 1)]
    assert (table.hosts, table.features) == (["db-7"], ["disk read", "write", "swap read"])


@pytest.mark.parametrize("day", ["03-04", "04-03"])
def test_the_title_also_settles_day_and_month(read, day):
    assert read(f"Date: 2024-04-03\ntime,a\n{day} 10:00:00,1\n").times.tolist() == [moment(2024, 4, 3, 10)]
    with pytest.raises(UserError, match="has no year"):
        read(f"time,a\n{day} 10:00:00,1\n")


@pytest.mark.parametrize(
    ("heading", "cell", "options", "hour"),
    [
        ("(PDH-CSV 4.0) (Tokyo Standard Time)(-540)", "02/03/2024 12:00:00.000", {}, 3),
        ("(PDH-CSV 4.0) (Tokyo Standard Time)(-540)", "02/03/2024 12:00:00.000", {"timezone": "UTC"}, 12),
        ("Time (UTC-5)", "2024-02-03 12:00", {}, 17),
        ("Time (UTC-5)", "2024-02-03T12:00:00-05:00", {}, 17),
    ],
)
def test_the_only_column_of_dates_is_the_time_and_its_heading_may_give_the_zone(read, heading, cell, options, hour):
    assert read(f'a,"{heading}"\n1,{cell}\n', **options).times.tolist() == [moment(2024, 2, 3, hour)]


def test_a_log_without_a_header_keeps_its_first_row(read):
    table = read("2024/02/03 10:00:00.5, 7 %, 2 KiB\n2024/02/03 10:00:05.5, [N/A], 3 KiB\n")
    assert (table.values[0].tolist(), table.interval) == ([0.07, 2048], 5)


def test_two_columns_of_dates_name_no_time(read):
    assert read("from,to,a\n2024-01-01,2024-01-02,1\n2024-01-02,2024-01-03,2\n").times is None


def test_a_header_longer_than_a_csv_field_may_be(read):
    names = [f"counter {i} {'x' * 500}" for i in range(300)]
    assert read(",".join(f'"{name}"' for name in names) + "\n" + ",".join("1" * 300) + "\n").features == names


@pytest.mark.parametrize(
    ("content", "named"),
    [
        ("time,a\ns,ms\n1,1\n2,2\n", "row 2: a row of units"),
        ("a,b\nms,kB\n1,1\n2,2\n", "row 2: a row of units"),
        ("a,b\n-,-\n1,1\n2,2\n", "row 2: a row of units"),
        ("time,a\n1,1\n2,2\nTotal,3\n", "row 4: a row of totals"),
        ("host,a\nx,1\ny,2\nAverage:,1.5\n", "row 4: a row of totals"),
        ("host,time,a\nx,1,1\nx,2,2\nTOTAL,3,3\n", "row 4: a row of totals"),
        ("a,b\n1,1\n2,2\nWritten by some tool\n", "row 4: a remark"),
    ],
)
def test_units_totals_and_footers_are_left_out_and_named(read, notes, content, named):
    assert read(content).values[:, 0].tolist() == [1, 2]
    assert len(notes) == 1 and named in notes[0]


def test_a_host_may_be_named_total(read):
    assert read("host,time,a\ntotal,1,1\ntotal,2,2\n").hosts == ["total"]


def test_a_second_run_appended_with_its_title(read):
    run = '"Logger 0.7.2"\n"Date:","{0} Mar 2024"\ntime,a,b\n{0}-03 10:00:00,1,2\n'
    assert read(run.format(14) + run.format(15)).times.tolist() == [moment(2024, 3, day, 10) for day in (14, 15)]
