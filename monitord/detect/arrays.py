"""Array types and recurrences. Shapes are written with T intervals, F features, H hosts and N samples."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
State = dict[str, Any]  # plain data: JSON values, arrays and more such dicts

_WIDE = 200  # from this width, a Python loop over time beats numpy's accumulate, which walks column by column


def tick_of(times: Floats | float, interval: float) -> Ints:
    """The slack keeps a time on a boundary in its own interval when neither is exact in binary."""
    ticks: Ints = np.floor(np.divide(np.add(times, 1e-5), interval)).astype(np.int64)
    return ticks


def scan(operation: np.ufunc, steps: NDArray[Any], carry: NDArray[Any]) -> NDArray[Any]:
    """The running result of `operation` down the first axis, continuing from `carry`.

    >>> scan(np.add, np.array([[1], [2]]), np.array([10])).ravel().tolist()
    [11, 13]
    """
    result = steps.copy()
    operation(result[0], carry, out=result[0])
    if carry.size < _WIDE:
        return operation.accumulate(result, axis=0, out=result)
    for step in range(1, len(result)):
        operation(result[step], result[step - 1], out=result[step])
    return result


def over_features(values: NDArray[Any]) -> Floats:
    """Sums [T, F, H] to [T, H]. As a product, it is quick for few hosts too, where numpy's own sum is not."""
    total: Floats = np.ones(values.shape[1], np.float32) @ values
    return total


def any_feature(mask: Bools) -> Bools:
    """From [T, F, H] to [T, H]."""
    return np.asarray(mask.any(axis=1) if mask.shape[-1] >= _WIDE else over_features(mask) > 0)


def carry_forward(values: NDArray[Any], known: Bools, carry: NDArray[Any]) -> NDArray[Any]:
    """`values` [T, H] with each unknown entry replaced by the last known one, or by `carry` [H].

    >>> carry_forward(np.array([[5], [6], [7]]), np.array([[False], [True], [False]]), np.array([4])).ravel().tolist()
    [4, 6, 6]
    """
    if len(values) == 1:
        return np.where(known, values, carry)
    steps, width = values.shape
    source = scan(np.maximum, known * np.arange(1, steps + 1)[:, None], np.zeros(width, np.intp))
    filled: NDArray[Any] = np.concatenate([carry[None], values])[source, np.arange(width)]
    return filled


def last_known(values: Floats, known: Bools, otherwise: Floats) -> Floats:
    """[F, H]: each host's `values` [T, F, H] at its last `known` [T, H] step."""
    if known[-1].all():
        return np.asarray(values[-1])
    last = len(known) - 1 - known[::-1].argmax(axis=0)
    return np.where(known.any(axis=0), values[last, :, np.arange(len(last))].T, otherwise)


def follow(targets: Floats, pull: Floats, carry: Floats, drops: bool = False) -> Floats:
    """The exponential average r ← r + pull × (target − r) down the first axis, from `carry`.

    If it `drops`, it never stays above its target: it measures how high the target has been *held*.

    >>> follow(np.array([[8.0], [8.0], [1.0]]), np.full((3, 1), 0.5), np.zeros(1), drops=True).ravel().tolist()
    [4.0, 6.0, 1.0]
    """
    if len(targets) == 1 or carry.size >= _WIDE:
        result = np.empty((len(targets), *carry.shape), carry.dtype)
        for target, share, out in zip(targets, pull, result, strict=True):
            np.subtract(target, carry, out=out)
            out *= share
            out += carry
            carry = np.minimum(out, target, out=out) if drops else out
        return result
    # A step is the map r → min(cap, keep × r + gain). Such maps compose, so log₂ T passes do all T steps.
    shape = (len(targets), *carry.shape)
    keep, gain, cap = (np.broadcast_to(array, shape).copy() for array in (1 - pull, pull * targets, targets))
    reach = 1
    while reach < len(targets):
        if drops:
            np.minimum(cap[reach:], keep[reach:] * cap[:-reach] + gain[reach:], out=cap[reach:])
        gain[reach:] += keep[reach:] * gain[:-reach]
        keep[reach:] *= keep[:-reach]
        reach *= 2
    gain += keep * carry
    return np.minimum(gain, cap) if drops else gain


def streak(grows: Bools, breaks: Bools, seconds: Floats, carry: Floats) -> Floats:
    """Seconds [T, H] for which `grows` has held since `breaks` last did."""
    total = scan(np.add, grows * seconds.astype(np.float64), carry)
    since: Floats = total - scan(np.maximum, total * breaks, np.zeros_like(carry))
    return since
