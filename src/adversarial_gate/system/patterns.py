"""Regular expressions that are compiled at their first use.

A re-run uses few of the package's patterns, and compiling them all on import would take a twentieth of it.
"""

import re
from typing import Any, AnyStr, cast


def pattern(source: AnyStr, flags: int = 0) -> re.Pattern[AnyStr]:
    """Use the result through its methods; the functions of `re` don't take it."""
    return cast("re.Pattern[AnyStr]", _Deferred(source, flags))


class _Deferred:
    def __init__(self, source: str | bytes, flags: int) -> None:
        self.pattern = source
        self._flags = flags

    def __getattr__(self, name: str) -> Any:
        value = getattr(re.compile(self.pattern, self._flags), name)
        setattr(self, name, value)
        return value
