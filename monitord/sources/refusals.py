"""Why a request is turned down."""

STATUS_BY_REASON = {
    "malformed": 400,
    "bad_name": 400,
    "bad_time": 400,
    "bad_value": 400,
    "too_many_features": 400,  # an agent then falls back on its built-in features
    "unauthenticated": 401,
    "forbidden": 403,
    "timeout": 408,
    "too_large": 413,
    "compressed": 415,
    "too_many_groups": 429,  # an agent keeps its samples while the limit is raised
    "too_many_hosts": 429,
    "overload": 503,
}


class Refusal(Exception):
    """Its message goes to the client and the log, so it never holds a secret."""

    def __init__(self, reason: str, message: str, retry_after: int | None = None) -> None:
        super().__init__(message)
        self.reason, self.status = reason, STATUS_BY_REASON[reason]
        self.headers = {"Retry-After": str(retry_after)} if retry_after else {}
        if self.status == 401:
            self.headers["WWW-Authenticate"] = 'Basic realm="monitord", charset="UTF-8"'


def quoted(text: str) -> str:
    """A client's text, made fit for a message."""
    return repr(text[:80]) + ("..." if len(text) > 80 else "")
