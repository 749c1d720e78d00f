"""The charts that are kept with a host's incident: each of its leading series, with its band and its peers."""

from sqlite3 import Connection
from typing import NamedTuple

import numpy as np

from monitord.detect.arrays import Floats
from monitord.features import Feature, Unit

_MOST_SERIES = 6  # of one incident
_MOST_POINTS = 400
_POINT = np.dtype([("time", "<f8"), ("numbers", "<f4", 4)])


class Curve(NamedTuple):
    name: str
    title: str
    unit: Unit
    points: Floats  # [5, T], oldest first: time, value, the band's low and high edge, and the peers' median

    @property
    def feature(self) -> Feature:
        return Feature(self.name, self.title, self.unit)

    def continued(self, later: "Curve") -> "Curve":
        """Appends the newer points. The stored ones stay, since the chart history now has fewer for that time."""
        points = np.hstack([self.points, later.points[:, later.points[0] > self.points[0].max(initial=0)]])
        if points.shape[1] > _MOST_POINTS:
            # Of the newer half, drop those whose neighbours are closest.
            first = _MOST_POINTS // 2
            while points.shape[1] > _MOST_POINTS:
                points = np.delete(points, first + np.argmin(points[0, first + 1 :] - points[0, first - 1 : -2]), 1)
        return self._replace(points=points)


def keep(database: Connection, host: str, since: float, curves: list[Curve]) -> None:
    """Adds to the charts of the incident that the alert raised at `since` belongs to."""
    sql = "SELECT max(started) FROM incidents WHERE subject = ? AND started <= ?"
    if (started := database.execute(sql, (host, since)).fetchone()[0]) is None:
        return
    for curve in merged(find(database, host, started), curves):
        points = np.empty(curve.points.shape[1], _POINT)
        points["time"], points["numbers"] = curve.points[0], curve.points[1:].T
        database.execute(
            "INSERT INTO curves VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET points = excluded.points",
            (host, started, curve.name, curve.title, curve.unit, points.tobytes()),
        )


def find(database: Connection, host: str, started: float) -> list[Curve]:
    """In the order in which they became leading series."""
    sql = "SELECT name, title, unit, points FROM curves WHERE subject = ? AND started = ? ORDER BY rowid"
    curves = []
    for name, title, unit, blob in database.execute(sql, (host, started)):
        points = np.frombuffer(blob, _POINT)
        curves.append(Curve(name, title, unit, np.vstack([points["time"], points["numbers"].T])))
    return curves


def merged(earlier: list[Curve], later: list[Curve]) -> list[Curve]:
    curves = {curve.name: curve for curve in earlier}
    for curve in later:
        curves[curve.name] = curves[curve.name].continued(curve) if curve.name in curves else curve
    return list(curves.values())[:_MOST_SERIES]
