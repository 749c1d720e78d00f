"""How many steps of history to ask for at a time."""


class ChunkSize:
    """Halved when the server finds a chunk too much, and doubled again after successes.

    A doubling that fails doubles the successes that the next one needs, so a hard limit costs few requests.

    >>> size = ChunkSize(100)
    >>> size.shrink(100), size.shrink(50), size.steps, size.grow(), size.steps
    (None, None, 25, None, 50)
    """

    def __init__(self, most: int, first: int | None = None) -> None:
        self._most = max(most, 1)
        self.steps = min(first or self._most, self._most)
        self.failures = 0  # in a row
        self._successes, self._needed, self._just_grown = 0, 1, False

    def shrink(self, failed: int) -> None:
        self.steps, self.failures = max(failed // 2, 1), self.failures + 1
        self._needed *= 2 if self._just_grown else 1
        self._successes, self._just_grown = 0, False

    def grow(self) -> None:
        self._needed = 1 if self._just_grown else self._needed
        self.failures, self._successes = 0, self._successes + 1
        self._just_grown = self._successes >= self._needed and self.steps < self._most
        if self._just_grown:
            self.steps, self._successes = min(2 * self.steps, self._most), 0
