"""Signals for tests' parameters. Windows lacks them, and its tests must still be collected."""

import signal
import sys

import pytest

SIGHUP = getattr(signal, "SIGHUP", 1)
SIGKILL = getattr(signal, "SIGKILL", 9)

needs_signals = pytest.mark.skipif(sys.platform == "win32", reason="Windows can't signal a process.")
