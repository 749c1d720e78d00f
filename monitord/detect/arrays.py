"""Array types and recurrences. Shapes are written with T intervals, F features, H hosts and N samples."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
State = dict[str, Any]  # plain data: JSON values, arrays and more such dicts

_WIDE = 200  # from this width, a Python loop over time beats numpy's accumulate, which walks column by column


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


def carry_forward(values: NDArray[Any], known: Bools, carry: NDArray[Any]) -> NDArray[Any]:
    """`values` [T, H] with each unknown entry replaced by the last known one, or by `carry` [H].

    >>> carry_forward(np.array([[5], [6], [7]]), np.array([[False], [True], [False]]), np.array([4])).ravel().tolist()
    [4, 6, 6]
    """
    if len(values) == 1:
        return np.where(known, values, carry)
    steps, width = values.shape
    source = scan(np.maximum, known * np.arange(1, steps + 1)[:, None], np.zeros(width, np.intp))
    return np.concatenate([carry[None], values])[source, np.arange(width)]


def streak(grows: Bools, breaks: Bools, seconds: Floats, carry: Floats) -> Floats:
    """Seconds [T, H] for which `grows` has held since `breaks` last did."""
    total = scan(np.add, grows * seconds.astype(np.float64), carry)
    since: Floats = total - scan(np.maximum, total * breaks, np.zeros_like(carry))
    return since
