"""Tables and text that are safe to print in a terminal."""

from collections.abc import Iterable, Sequence


def printable(text: str) -> str:
    """Users' text must not steer the terminal."""
    return text if text.isprintable() else "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def table(heads: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """A head that starts with ">" has its column aligned to the right.

    >>> print(table(["HOST", ">SCORE"], [["web-10", 2]]))
    HOST    SCORE
    web-10      2
    """
    lines = [[head.lstrip(">") for head in heads], *([printable(str(cell)) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    formats = [f"{'>' if head.startswith('>') else '<'}{width}" for head, width in zip(heads, widths, strict=True)]
    return "\n".join("  ".join(map(format, line, formats)).rstrip() for line in lines)
