"""A file's bytes as text with plain newlines, and back, with every byte that was not edited kept."""

import codecs
import difflib
import re

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
    (codecs.BOM_UTF8, "utf-8"),
)


class Refused(Exception):
    """A patch that can't or must not be applied. The message says why, and quotes no code."""


class Source:
    def __init__(self, data: bytes) -> None:
        self._mark, self._encoding = next((m for m in _MARKS if data.startswith(m[0])), (b"", "utf-8"))
        body = data[len(self._mark) :]
        try:
            self._raw = body.decode(self._encoding)
        except UnicodeDecodeError:
            # Latin-1 gives every byte a character, so the bytes of any other code page survive too.
            self._encoding, self._raw = "latin-1", body.decode("latin-1")
        self.text = self._raw.replace("\r\n", "\n")

    def unescaped(self, text: str) -> str:
        """Models are shown a byte that is not UTF-8 as `\\xe9`, and may copy that."""

        def byte(match: re.Match[str]) -> str:
            char = chr(int(match[1], 16))
            return char if char in self.text and match[0] not in self.text else match[0]

        return re.sub(r"\\x([89a-f][0-9a-f])", byte, text) if self._encoding == "latin-1" else text

    def holding(self, text: str) -> bytes:
        """The file with this text in place of its own."""
        try:
            return self._mark + self._with_endings(text).encode(self._encoding)
        except UnicodeEncodeError:
            raise Refused("it adds a character that the file's encoding doesn't have") from None

    def _with_endings(self, text: str) -> str:
        if self._raw.count("\r\n") in (0, self._raw.count("\n")):
            return text.replace("\n", "\r\n") if "\r\n" in self._raw else text
        raw, new, lines = _lines(self._raw), _lines(text), []
        for kind, start, end, first, last in difflib.SequenceMatcher(
            None, _lines(self.text), new
        ).get_opcodes():
            ending = "\r\n" if raw[min(start, len(raw) - 1)].endswith("\r\n") else "\n"
            edited = [line.replace("\n", ending) for line in new[first:last]]
            lines += raw[start:end] if kind == "equal" else edited
        return "".join(lines)


def _lines(text: str) -> list[str]:
    return re.findall(r"[^\n]*\n|[^\n]+", text)
