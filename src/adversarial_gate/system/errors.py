"""The two ways in which a run stops early."""

import os


class UsageError(Exception):
    """The command line or the config is wrong. Exit status 2."""


class Incomplete(Exception):
    """Something could not be reviewed or checked. It becomes a gap in the report."""

    def __init__(self, cause: str, remedy: str, *, lasting: bool = False) -> None:
        super().__init__(cause)
        self.cause = cause
        self.remedy = remedy
        self.lasting = lasting


def as_incomplete(error: Exception) -> Incomplete:
    """Any other error means that the machine or the tool broke. It is never a pass."""
    if isinstance(error, Incomplete):
        return error
    if isinstance(error, OSError) and error.strerror:
        where = f" ({error.filename})" if error.filename else ""
        return Incomplete(f"{error.strerror}{where}.", "Put that right, then run again.")
    if isinstance(error, MemoryError):
        return Incomplete("It ran out of memory.", "Allow it more, or review the change in pieces.")
    import traceback

    frame = traceback.extract_tb(error.__traceback__)[-1]
    place = f"{os.path.basename(frame.filename)}:{frame.lineno}"
    if os.environ.get("ADVERSARIAL_REVIEW_DEBUG"):
        traceback.print_exception(error)
    return Incomplete(
        f"adversarial-review broke at {place}: {type(error).__name__}: {str(error)[:200]}",
        "Please report this, with the traceback that ADVERSARIAL_REVIEW_DEBUG=1 prints.",
    )
