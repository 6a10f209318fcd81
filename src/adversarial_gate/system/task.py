"""Work that goes on beside the caller's."""

import threading
from collections.abc import Callable
from typing import Generic, TypeVar

T = TypeVar("T")


class Task(threading.Thread, Generic[T]):
    """It starts at once. Unlike an executor's thread, it never holds up the exit after a signal."""

    def __init__(self, work: Callable[[], T]) -> None:
        super().__init__(daemon=True)
        self._work = work
        self.error: BaseException | None = None
        self.start()

    def run(self) -> None:
        try:
            self._result = self._work()
        except BaseException as error:
            self.error = error

    def result(self) -> T:
        """Wait, then return what the work returned or raise what it raised."""
        self.join()
        if self.error:
            raise self.error
        return self._result
