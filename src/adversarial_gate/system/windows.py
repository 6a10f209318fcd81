"""Starts a child on Windows, which has job objects where other systems have process groups."""

import sys

assert sys.platform == "win32"

import ctypes
import errno
import os
import re
import subprocess
from collections.abc import Mapping, Sequence
from ctypes import wintypes
from pathlib import Path
from typing import IO

_CREATE_SUSPENDED = 0x4
_EXTENDED_LIMIT_INFORMATION = 9
_KILL_ON_JOB_CLOSE = 0x2000
_BATCH_LINE = "ADVERSARIAL_REVIEW_BATCH_LINE"
_BATCH_LINE_LIMIT = 7_800  # cmd.exe takes 8,191 characters, and a shim adds paths of its own.

_kernel = ctypes.WinDLL("kernel32", use_last_error=True)
_kernel.CreateJobObjectW.restype = wintypes.HANDLE


class _Limits(ctypes.Structure):
    """JOBOBJECT_EXTENDED_LIMIT_INFORMATION in a 64-bit process."""

    _fields_ = (("before", ctypes.c_byte * 16), ("flags", wintypes.DWORD), ("after", ctypes.c_byte * 124))


class Child(subprocess.Popen[bytes]):
    """A process in a job with all that it starts. Windows ends the job if we die, however we do."""

    def __init__(self, argv: Sequence[str], cwd: Path, env: Mapping[str, str], stdin: IO[bytes]) -> None:
        import psutil

        # Without this, cmd.exe would look for a shim's `node` in the code under review first.
        env = {**env, "NODEFAULTCURRENTDIRECTORYINEXEPATH": "1"}
        line = subprocess.list2cmdline(argv)
        if argv[0].lower().endswith((".cmd", ".bat")):
            # cmd.exe expands variables once, so a % in the value of this one stays as it is.
            env[_BATCH_LINE] = _batch_line(argv)
            line = rf'"{os.environ["SYSTEMROOT"]}\System32\cmd.exe" /d /v:off /c %{_BATCH_LINE}%'
        self._jobs = [_new_job()]
        try:
            # It is suspended until it is in the job, so that it can't start anything outside it.
            flags = _CREATE_SUSPENDED | subprocess.CREATE_NO_WINDOW
            pipe = subprocess.PIPE
            super().__init__(
                line, cwd=cwd, env=env, stdin=stdin, stdout=pipe, stderr=pipe, creationflags=flags
            )
            handle = wintypes.HANDLE(self._handle)  # type: ignore[attr-defined]
            if not _kernel.AssignProcessToJobObject(self._jobs[0], handle):
                error = ctypes.WinError(ctypes.get_last_error())
                self.kill()
                raise error
            psutil.Process(self.pid).resume()
        except BaseException:
            self.kill_job()
            raise

    def kill_job(self) -> None:
        try:
            job = self._jobs.pop()  # Several threads may get here, and only one must close the handle.
        except IndexError:
            return
        _kernel.TerminateJobObject(job, 1)
        _kernel.CloseHandle(job)


def _new_job() -> wintypes.HANDLE:
    job = wintypes.HANDLE(_kernel.CreateJobObjectW(None, None))
    limits = _Limits(flags=_KILL_ON_JOB_CLOSE)
    if not _kernel.SetInformationJobObject(
        job, _EXTENDED_LIMIT_INFORMATION, ctypes.byref(limits), ctypes.sizeof(limits)
    ):
        raise ctypes.WinError(ctypes.get_last_error())
    return job


def _batch_line(argv: Sequence[str]) -> str:
    """Words as both cmd.exe and the program behind a shim read them.

    The usual `\\"` would end cmd.exe's quoting, and an `&` after it would start a command. `""` doesn't.
    """
    words = (re.sub(r'(\\+)(?="|$)', r"\1\1", word).replace('"', '""') for word in argv)
    line = " ".join(f'"{word}"' for word in words)
    if "\n" in line or "\r" in line:
        raise OSError(errno.EINVAL, "A batch file can't take an argument with a line break", argv[0])
    if len(line) > _BATCH_LINE_LIMIT:
        raise OSError(errno.E2BIG, "The arguments are too long for a batch file", argv[0])
    return line
