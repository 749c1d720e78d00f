"""Made-up node_exporter history, and the ways to get it into Prometheus and VictoriaMetrics."""

import subprocess
import zlib

import numpy as np

from tests.support.machine import program
from tests.support.waiting import eventually

DAY = 86_400
STORES = ("prometheus", "victoria_metrics")
_ORIGIN = 1_600_000_000
_CPU_SHARES = {"user": 0.2, "system": 0.05, "nice": 0.01, "irq": 0.01, "softirq": 0.01, "iowait": 0.02, "steal": 0.01}
_RATES = {
    'node_disk_reads_completed_total{device="sda",': 20,
    'node_disk_writes_completed_total{device="sda",': 80,
    'node_disk_read_bytes_total{device="sda",': 4e5,
    'node_disk_written_bytes_total{device="sda",': 2e6,
    'node_disk_read_time_seconds_total{device="sda",': 0.04,
    'node_disk_write_time_seconds_total{device="sda",': 0.16,
    'node_network_receive_bytes_total{device="eth0",': 1e6,
    'node_network_transmit_bytes_total{device="eth0",': 3e6,
    'node_network_receive_errs_total{device="eth0",': 0,
    'node_network_transmit_errs_total{device="eth0",': 0,
    "node_vmstat_pswpin{": 0,
    "node_vmstat_pswpout{": 0,
    "node_netstat_Tcp_RetransSegs{": 1,
    "node_context_switches_total{": 5000,
}


def node_series(labels, times, hog=(0, 0)):
    """{series: values} of a one-core host with a daily cycle and noise, whose CPU is pegged between the `hog` times.

    A counter's value depends on the time alone, give or take its noise, so stretches made apart fit together.
    """
    random = np.random.default_rng([zlib.crc32(labels.encode()), int(times[0])])
    pace = np.diff(times).min()
    angle = 2 * np.pi * times / DAY
    work = times - _ORIGIN + 0.3 * DAY / (2 * np.pi) * np.sin(angle)

    def counter(rate):
        return rate * (work + pace * random.uniform(-0.08, 0.08, len(times)))

    cpu = {mode: counter(share) for mode, share in _CPU_SHARES.items()}
    # Counted from a finished hog's end, so that a later stretch made without it shows no counter reset.
    cpu["user"] += 0.55 * (np.clip(times, *hog) - hog[int(np.isfinite(hog[1]))])
    cpu["idle"] = times - _ORIGIN - sum(cpu.values())
    series = {f'node_cpu_seconds_total{{cpu="0",mode="{mode}",': values for mode, values in cpu.items()}
    series |= {start: counter(rate) for start, rate in _RATES.items()}
    series["node_load1{"] = 0.4 + 0.1 * np.cos(angle) + random.uniform(0, 0.1, len(times))
    series["node_memory_MemTotal_bytes{"] = np.full(len(times), 16e9)
    series["node_memory_MemAvailable_bytes{"] = random.uniform(9.5e9, 9.7e9, len(times)).round(-3)
    return {f"{start}{labels}}}": values for start, values in series.items()}


def lines(series, times):
    """OpenMetrics text for series that all have a value at each of `times`."""
    template = "".join(f"\0 %.3f {time:.3f}\n" for time in times)
    return "".join((template % tuple(values.tolist())).replace("\0", name) for name, values in series.items())


def create_blocks(storage, texts, longest="1000h"):
    """Adds pieces of OpenMetrics text to a Prometheus's storage folder."""
    storage.mkdir(parents=True, exist_ok=True)
    source = storage / "history.txt"
    with source.open("w") as file:
        file.writelines(texts)
        file.write("# EOF\n")
    command = ["tsdb", "create-blocks-from", "openmetrics", "--quiet", f"--max-block-duration={longest}"]
    subprocess.run([program("promtool"), *command, source, storage], check=True)
    source.unlink()
    return storage


def import_into(victoria_metrics, texts):
    """It takes times of this size for seconds, as OpenMetrics has them."""
    assert victoria_metrics.request("/api/v1/import/prometheus", body="".join(texts).encode()).status == 204
    victoria_metrics.request("/internal/force_flush")


def store_with(stack, kind, texts):
    """A running one of `STORES` that answers with these pieces of OpenMetrics text."""
    texts = list(texts)
    if kind == "prometheus":
        return stack.prometheus(storage=create_blocks(stack.folder / "blocks", texts))
    store, series = stack.victoria_metrics(), {line.rsplit(" ", 2)[0] for text in texts for line in text.splitlines()}
    import_into(store, texts)
    everything = 'last_over_time({__name__!=""}[30d])'
    eventually(lambda: len(store.query(everything)) == len(series), what="the import to show")
    return store
