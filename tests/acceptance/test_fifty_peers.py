import pytest

from monitord.analysis.simulator import MONDAY, Fault, Fleet
from monitord.durations import WEEK
from tests.support.fleet import Reporter
from tests.support.waiting import eventually

SICK = "web-17"


@pytest.mark.parametrize("model", ["adaptive", "gaussian", "multivariate"])
def test_the_host_with_high_cpu_and_no_traffic_is_the_least_likely_and_the_only_one_flagged(stack, model):
    daemon = stack.server({"interval": "1s", "detection": {"model": model}})
    fleet = Fleet(50, 1, roles=["web"], faults=[Fault("cpu_hog", [SICK], MONDAY, WEEK)])
    stack.callback(Reporter(daemon, fleet, every=1).close)
    eventually(lambda: daemon.metrics().value("monitord_host_anomalous", host=SICK), 120, "the flag")

    metrics = daemon.metrics()
    log_p = metrics.by("host", "monitord_host_log_probability")
    assert metrics.value("monitord_hosts", group="web", state="normal") == 49
    assert min(log_p, key=log_p.get) == SICK
    assert [host for host, flag in metrics.by("host", "monitord_host_anomalous").items() if flag] == [SICK]
