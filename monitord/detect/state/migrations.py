"""From the engine's state in snapshot format 1, which had a dense table for each group, to format 2.

The names here are those of the two formats, not of the present code: a column that is not given starts blank.
"""

from collections import defaultdict
from typing import Any

import numpy as np

from monitord.detect.arrays import Floats, Ints, State
from monitord.durations import DAY, HOUR, MINUTE
from monitord.series_names import split_series

_UNKNOWN = -1e30
_FOLD_LEAD = MINUTE  # an alert that was older than its group's event by more than this had its own notification
_SEEDED_FOR = 2 * HOUR
_KEPT = [
    "status",
    "log_p",
    "score",
    "first_seen",
    "last_seen",
    "last_heard",
    "excused_until",
    "maintenance_until",
    "group_number",
]


def engine_from_format_1(state: State) -> State:
    hosts, groups = state["hosts"]["columns"], list(state["groups"].values())
    size = len(hosts["status"])
    names = sorted(
        {each for group in groups for name, _ in group["definitions"] for each in (name, split_series(name)[0])}
    )
    numbers = {name: number for number, name in enumerate(names)}
    series: dict[str, list[Any]] = defaultdict(list)
    learnt: dict[str, list[tuple[Ints, Any]]] = defaultdict(list)  # by model, table and column: rows and their values
    definitions: list[str] = []
    for group in groups:
        slots, own = group["members"]["slots"], group["model_hosts"]
        has = ~np.isnan(group["members"]["latest"]) | own.get("started", False)
        features, rows = np.nonzero(has.T)[::-1]
        ids = sum(map(len, series["slot"])) + np.arange(len(rows))
        series["slot"].append(slots[rows])
        series["name"].append(np.array([numbers[name] for name, _ in group["definitions"]], np.intp)[features])
        series["kind"].append(len(definitions) + features)
        series["latest"].append(group["members"]["latest"][features, rows])
        series["serial"].append(ids + 1)
        definitions += [definition for _, definition in group["definitions"]]
        if group["model_name"] == "adaptive":
            picked = {name: np.moveaxis(own[name][..., features, rows], -1, 0) for name in _BY_FEATURE}
            lasted = (state["closed_until"] or 0) - hosts["alert_since"][slots[rows]]
            sick = hosts["alert"][slots[rows]] & (picked["parts"] >= own["parts"].max(axis=0, initial=0)[rows] / 10)
            by_series, by_host = _adaptive_series(picked, sick, lasted), _adaptive_hosts(own, hosts, slots)
        else:
            by_series = {"classic.series.accepted_shift": own["accepted_shift"][features, rows]}
            by_host = {"classic.hosts.outside": own["outside"]}
        for which, columns in ((ids, by_series), (slots, by_host)):
            for path, values in columns.items():
                learnt[path].append((which, values))

    models: State = {model: {"series": {"columns": {}}, "hosts": {"columns": {}}} for model in ("adaptive", "classic")}
    models["adaptive"] |= {"published": {"columns": {}}, "reviewed_hour": -1}
    for path, parts in learnt.items():
        model, table, column = path.split(".", 2)
        places, values = (np.concatenate(each) for each in zip(*parts, strict=True))
        models[model][table]["rows"], models[model][table]["columns"][column] = places, values
    classic = [group for group in groups if group["model_name"] != "adaptive"]
    models["classic"]["groups"] = {str(index): _classic_group(group) for index, group in enumerate(classic)}

    flagged, events = np.flatnonzero(hosts["alert"]), {group["name"]: group["event_since"] for group in groups}
    alerts = {"hosts": [state["hosts"]["names"][slot] for slot in flagged], "since": hosts["alert_since"][flagged]}
    alerts |= {key: hosts[key][flagged] for key in ("critical", "score")}
    alerts["events"] = {name: since for name, since in events.items() if since is not None}
    judged = ~np.isnan(hosts["score"])
    observed = np.maximum(hosts["last_seen"] - hosts["first_seen"], 0)
    own_columns = {"scored": judged, "judged": judged, "observed": observed}
    own_columns |= dict.fromkeys(("sampled_at", "taken_at"), hosts["last_seen"])
    series["reported_at"] = [observed[slots] for slots in series["slot"]]
    return {
        "closed_until": state["closed_until"],
        "hosts": state["hosts"] | {"columns": {name: hosts[name] for name in _KEPT} | own_columns},
        "groups": {
            "numbers": [[group["name"], group["number"]] for group in groups],
            "rows": np.array([group["number"] for group in groups], np.intp),
            "columns": {
                "size": np.array([len(group["members"]["slots"]) for group in groups]),
                "adaptive": np.array([group["model_name"] == "adaptive" for group in groups]),
            },
        },
        "series": {
            "names": names,
            "definitions": definitions,
            "issued": sum(map(len, series["slot"])),
            "columns": {name: np.concatenate(parts) for name, parts in series.items() if parts},
        },
        "waiting": state["waiting"],
        "alerts": alerts_from_format_1(alerts, [state["hosts"]["groups"][slot] for slot in flagged]),
        "flags": {"columns": {"on": np.stack([hosts["alert"], hosts["critical"]], axis=1).reshape(size, 2)}},
        **models,
    }


def alerts_from_format_1(state: State, groups: list[str] | None = None) -> State:
    """Without the hosts' `groups`, an alert goes to the latest event that could be its own, which the engine checks."""
    count, since = len(state["hosts"]), state["since"]
    incident, shared = np.arange(count) + 1, list[list[Any]]()
    for group, start in sorted(state["events"].items(), key=lambda event: event[1]):
        members = (since >= start - _FOLD_LEAD) & (np.array(groups) == group if groups is not None else True)
        incident[members] = number = count + len(shared) + 1
        shared.append([number, group, start, bool(state["critical"][members].any()), "recovered", []])
    alerts = {"alert_since": since, "incident": incident, "folded": incident > count, "shared": shared}
    return state | alerts | {"issued": count + len(shared)}


_BY_FEATURE = [
    "age",
    "level",
    "recent",
    "held",
    "parts",
    "moments",
    "last_peaks",
    "records",
    "precedents",
    "hours",
    "jumpiness",
    "surprise",
]


def _adaptive_series(old: dict[str, Floats], sick: Floats, lasted: Floats) -> State:
    """`old` has the series first, and where there are both, the duration before the side."""

    def extremes(array: Floats, joint: float = _UNKNOWN) -> Floats:
        return np.column_stack([array.swapaxes(1, 2).reshape(len(array), 4), np.full(len(array), joint)])

    weight, mean, squares = old["moments"].T
    records, hours = old["records"], old["hours"].swapaxes(1, 2)  # weekdays, Saturdays and Sundays
    middles = np.where((hours[..., :24] > _UNKNOWN).all(axis=1), (hours[:, 0, :24] - hours[:, 1, :24]) / 2, np.nan)
    profile = middles.reshape(-1, 8, 3).mean(axis=2)
    edges = np.concatenate([hours[..., :24], np.maximum(hours[..., 24:48], hours[..., 48:])], axis=2)
    grown = old["age"] > DAY  # a younger one was judged by its group
    columns = {
        "age": old["age"],
        "value": old["level"],
        "level": old["level"],
        "weight": weight * HOUR,
        "mean": mean,
        "variance": squares / np.maximum(weight, 1e-9),
        "blame": old["parts"],
        "state": 2 * sick,
        "recent.average": old["recent"],
        "recent.lately": old["jumpiness"][:, 0],
        "recent.long_run": old["jumpiness"][:, 1],
        "held.level": extremes(old["held"], 0),
        "extremes.pending": extremes(old["last_peaks"]),
        "extremes.confirmed": extremes(records[:, :2]),
        "extremes.highest": extremes(np.maximum(records[:, :2], old["precedents"])),
        # Format 1 does not say how far a host usually is from its peers, so they get their say over the next days.
        "comparison.seconds": _SEEDED_FOR * grown,
        "strays.usual": np.stack([grown, grown], axis=1),
        "schedule.edges": np.maximum(edges[..., ::2], edges[..., 1::2]),
        "schedule.surprise": old["surprise"],
        "schedule.profile": np.where(np.isnan(profile) & (weight > 0)[:, None], mean[:, None], profile),
        "episode.since": old["age"] - np.nan_to_num(lasted),
        "episode.flagged": np.nan_to_num(lasted),
        "episode.before": mean,
        "episode.active": sick,
        "episode.in_period": sick,
    }
    return {f"adaptive.series.{path}": values for path, values in columns.items()}


def _adaptive_hosts(old: State, hosts: State, slots: Ints) -> State:
    age = old["age"].max(axis=0, initial=0)
    columns = {
        "age": age,
        "compared_at_age": age,
        "day_ends_at_age": age,
        "sampled_at": old["sampled_at"],
        "since": np.nan_to_num(hosts["alert_since"][slots]),
        "flag.on": hosts["alert"][slots],
    }
    return {f"adaptive.hosts.{path}": values for path, values in columns.items()}


def _classic_group(group: State) -> State:
    own = {"name": group["name"], "model": group["model_name"], "definitions": group["definitions"]}
    return dict(group["model"]) | own | {"outside_for": float(group["model"]["outside_for"][0])}
