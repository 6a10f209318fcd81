"""A file's bytes as text with plain newlines, and back, with every byte that was not edited kept."""

import difflib
import re

from adversarial_gate.system.text import codec_of


class Refused(Exception):
    """A patch that can't or must not be applied. The message says why, and quotes no code."""


class FileText:
    def __init__(self, data: bytes) -> None:
        self._codec = codec_of(data)
        decoded = data.decode(self._codec, "surrogateescape" if self._codec == "utf-8" else "replace")
        self._raw = decoded.removeprefix("\ufeff")
        self._mark = decoded[: len(decoded) - len(self._raw)]
        self._data = data
        self.text = self._raw.replace("\r\n", "\n")

    def unescaped(self, text: str) -> str:
        """Models are shown a byte that is not UTF-8 as `\\xe9`, and may copy that."""

        def byte(match: re.Match[str]) -> str:
            char = bytes.fromhex(match[1]).decode(errors="surrogateescape")
            return char if char in self.text and match[0] not in self.text else match[0]

        return re.sub(r"\\x([89a-f][0-9a-f])", byte, text)

    def holding(self, text: str) -> bytes:
        """The file with this text in place of its own."""
        if self._encoded(self._raw) != self._data:
            raise Refused("its bytes are not valid in its own encoding")
        in_code_page = re.search("[\udc80-\udcff]", self.text)
        if in_code_page and not "".join(set(text) - set(self.text)).isascii():
            raise Refused("it adds a character that the file's encoding may not have")
        return self._encoded(self._with_endings(text))

    def _encoded(self, raw: str) -> bytes:
        return (self._mark + raw).encode(self._codec, "surrogateescape")

    def _with_endings(self, text: str) -> str:
        if self._raw.count("\r\n") in (0, self._raw.count("\n")):
            return text.replace("\n", "\r\n") if "\r\n" in self._raw else text
        raw, new, lines = _lines(self._raw), _lines(text), []
        matcher = difflib.SequenceMatcher(None, _lines(self.text), new)
        for kind, start, end, first, last in matcher.get_opcodes():
            ending = "\r\n" if raw[min(start, len(raw) - 1)].endswith("\r\n") else "\n"
            edited = [line.replace("\n", ending) for line in new[first:last]]
            lines += raw[start:end] if kind == "equal" else edited
        return "".join(lines)


def _lines(text: str) -> list[str]:
    return re.findall(r"[^\n]*\n|[^\n]+", text)
