"""What the user sees while waiting. It goes to the terminal device, as hook runners hold back stdout."""

import contextlib
import os
import sys
import threading
import time
from typing import Self, TextIO

from adversarial_gate.reporters.page import clip, inert, open_device, wrap
from adversarial_gate.system.text import one_line, visible

_MOST_ENTRIES = 8
_ERASE_BELOW, _SAVE, _RESTORE, _DOWN, _UP = "\x1b[J", "\x1b7", "\x1b8", "\x1bD", "\x1bM"


class Progress:
    """Lines that stay, and one live entry for each running call. Safe to use from any thread."""

    def __init__(self, *, quiet: bool = False) -> None:
        self._quiet = quiet
        self._lock = threading.RLock()
        self._closed = threading.Event()
        self._opened = False
        self._device: TextIO | None = None
        self._live = False
        self._entries: dict[str, tuple[str, float]] = {}
        self._ticker: threading.Thread | None = None
        # pre-commit has printed the hook's name, and will end that line with the result.
        self._mid_line = "PRE_COMMIT" in os.environ

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._closed.set()
            if self._ticker:
                self._write(_ERASE_BELOW)
            self._drop_device()

    def say(self, text: str) -> None:
        """Write a line that stays, such as a warning. With no terminal it goes to stderr."""
        if self._quiet:
            return
        lines = [inert(line) for line in visible(text).split("\n")]
        with self._lock:
            self._open()
            columns, _ = self._size()
            wrapped = "".join(f"{part}\n" for line in lines for part in wrap(line, columns))
            if self._write(_ERASE_BELOW * bool(self._ticker) + "\n" * self._mid_line + wrapped):
                self._mid_line = False
                self._draw()
            else:
                with contextlib.suppress(OSError, ValueError):
                    print(*lines, sep="\n", file=sys.stderr, flush=True)

    def set(self, key: str, text: str | None) -> None:
        """Show or change an entry; None removes it. Its clock runs from when it first appeared."""
        if self._quiet:
            return
        with self._lock:
            before = self._entries.get(key)
            if text is None:
                self._entries.pop(key, None)
            else:
                self._entries[key] = (text, before[1] if before else time.monotonic())
            if self._entries.get(key) == before:
                return
            self._open()
            if self._live and not self._ticker:
                self._ticker = threading.Thread(target=self._tick, daemon=True)
                self._ticker.start()
            self._draw()

    def _tick(self) -> None:
        while not self._closed.wait(0.5):
            with self._lock:
                if self._entries:
                    self._draw()

    def _draw(self) -> None:
        """Draw below the cursor and put it back, so that the runner's own line stays whole."""
        if not (self._ticker and self._device):
            return
        columns, rows = self._size()
        lines = [clip(line, columns - 1) for line in self._lines(rows)]
        if lines and self._mid_line:
            lines.insert(0, "")
        # Scroll first: a saved position doesn't follow the text when the screen scrolls.
        room = _DOWN * (len(lines) - 1) + _UP * (len(lines) - 1)
        self._write(_ERASE_BELOW + room + _SAVE + "\r\n".join(lines) + _RESTORE)

    def _size(self) -> tuple[int, int]:
        columns = rows = 0
        if self._device:
            with contextlib.suppress(OSError):
                columns, rows = os.get_terminal_size(self._device.fileno())
        return columns or 80, rows or 24

    def _lines(self, rows: int) -> list[str]:
        now = time.monotonic()
        lines = [f"{now - since:4.0f} s  {one_line(text)}" for text, since in self._entries.values()]
        most = max(1, min(_MOST_ENTRIES, rows - 3))
        return lines if len(lines) <= most + 1 else [*lines[:most], f"        and {len(lines) - most} more"]

    def _open(self) -> None:
        if self._opened or self._closed.is_set():
            return
        self._opened = True
        with contextlib.suppress(OSError):
            self._device = open_device()
            self._live = _moves_cursor(self._device)

    def _write(self, text: str) -> bool:
        if not self._device:
            return False
        try:
            self._device.write(text)
            self._device.flush()
        except OSError:  # EIO: the terminal was closed.
            self._drop_device()
            return False
        return True

    def _drop_device(self) -> None:
        device, self._device, self._live = self._device, None, False
        if device:
            with contextlib.suppress(OSError):
                device.close()


def _moves_cursor(device: TextIO) -> bool:
    if sys.platform == "win32":  # pragma: no cover
        import ctypes
        import msvcrt

        console, mode = ctypes.c_void_p(msvcrt.get_osfhandle(device.fileno())), ctypes.c_ulong()
        kernel, virtual_terminal = ctypes.windll.kernel32, 4
        known = kernel.GetConsoleMode(console, ctypes.byref(mode))
        return bool(known and kernel.SetConsoleMode(console, mode.value | virtual_terminal))
    return os.environ.get("TERM") != "dumb"
