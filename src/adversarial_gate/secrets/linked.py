"""The value that directly follows a telling name, after a sign, a tag, a verb or an HTTP scheme."""

import re
from collections.abc import Iterator

from adversarial_gate.secrets import layout, literals
from adversarial_gate.secrets.layout import Range
from adversarial_gate.secrets.names import Name, Tells
from adversarial_gate.secrets.values import looks_chosen, may_be_password
from adversarial_gate.system.patterns import pattern

_LINK = pattern(
    r"""(?: \\?[*`"'\]}]{0,3}                                           # what closes the name
        (?: (?P<tag> (?:[ ][\w:-]+="[^"\n]*"){0,9}> | :?[ ]?(?:\s{0,40}</?\w+[^<>\n]{0,80}>){1,4}:? ) \s{0,40}
          | [ \t]{0,40} (?P<sign> [:?]?= | : | \| | (?<=[ ])-(?=[ ]) ) (?![=:/]/|[=:>]) \*{0,2} [ \t]{0,40}
            (?:[&!]\S{1,40}[ ])?                                        # a YAML anchor or tag
          | (?P<verb> (?i: (?:[ ](?:with|for|of)(?:[ ]\w+){1,4}?)? [ ](?:is|by|as) ) :? ) \s{1,40}
          | (?<=["']),[ ]?(?=["'][^\s"']{5,100}["']\))                    # the second of two arguments
          | (?P<space> [ \t]{1,40} ) ) )
    (?P<scheme> \\?["']? (?i:bearer|basic|token|api-?key|bot|digest|ssws) [ ] )?
    (?P<user> [\w.@-]{1,40}[ ]/[ ] )?""",
    re.VERBOSE,
)
# Strings whose quotes are brackets, as in Perl, Ruby, Elixir, Lua and PostgreSQL.
_BRACKETED = pattern(r"(?:(?:qq?|%[qQ]?|~[sS])[({\[]|\[\[|\$\$)(?P<value>[^\n$]{3,200}?)(?:[)}\]]|\$\$)")
_WORD = pattern(r"\S{3,300}+")
_REST_OF_SETTING = pattern(r"(?![\[{])[^\r\n]{0,300}?(?=[ \t]*(?:[\r\n]| #))")
_PHRASE = pattern(r"\S*[^\s;&|](?: +\w[^\s;&|<>$`/]*)*")
_END_OF_PHRASE = pattern(
    r"""[ \t]*(?:[\r\n#|\\\]-]|//|[\w.-]{1,40}[:=]|\([^\n()]{0,80}\)\W?\r?\n)|["'`<.,;&)}]"""
)
_COMMENT_OR_MARKUP = pattern(r"(?:^|\s)(?:#|//|--|/?\*+)\s|</?\w+>[\w :]*\Z")
_INSTRUCTION = pattern(r"(?i)\b(?:with|use|using|and) (?:the )?\Z")


def find(text: str, name: Name, *, is_settings: bool) -> Iterator[Range]:
    link = _LINK.match(text, name.end)
    if not link:
        return
    # A `key` is seldom a secret in code, but often is in a URL or in settings.
    is_parameter = text.endswith(("?", "&"), 0, name.start)
    is_key = is_settings and link["sign"] == "=" and name.text.lower().endswith("key")
    if not (name.is_of_a_secret or is_parameter or is_key or link["user"]):
        return
    start = link.end()
    if quoted := literals.STRING.match(text, start) or _BRACKETED.match(text, start):
        start, end = quoted.span("value")
        is_bound = link["sign"] in ("=", ":=", ":") and " " not in quoted["value"]
    elif link["tag"]:
        end = start + len(text[start : start + layout.REACH].partition("</")[0].rstrip())
        if re.search(r"^<|<\w+[ >]|\n", text[start:end]):
            return  # It holds other elements.
        is_bound = link["tag"][0] in " >" and " " not in text[start:end]
    elif found := _unquoted(text, name, link, is_settings):
        end, is_bound = found
    else:
        return
    value = text[start:end]
    is_typed = name.tells in (Tells.PASSWORD, Tells.SECRET) or (name.tells is Tells.TOKEN and is_settings)
    is_secret = (is_bound and is_typed and may_be_password(value)) or (
        name.holds_secret and looks_chosen(value)
    )
    if is_secret or literals.is_plain(value) or literals.is_jumbled(value):
        if not literals.spells(value, name.text):
            yield start, end
    elif name.tells is Tells.CREDENTIALS and (login := re.fullmatch(r"[\w.@-]+[:/](\w\S+)", value)):
        yield start + login.start(1), end


def end_of_word(text: str, name: Name, start: int) -> int:
    """A value without quotes may hold any sign, but for the one that closes what its name stands in."""
    word = _WORD.match(text, start)
    value = word[0] if word else ""
    closers = [quote for quote in "\"'`" if layout.before(text, start).count(quote) % 2]
    closers += {";": ";", "&": "&", "?": "&", "{": "}"}.get(text[name.start - 1], "")
    for closer in (*closers, "</"):
        value = value.partition(closer)[0]
    value = value.removesuffix("\\n").rstrip(".,;\\").removesuffix("**")
    for opener, closer in ("()", "[]", "{}"):
        if value.count(closer) > value.count(opener):
            value = value.removesuffix(closer)
    return start + len(value)


def _unquoted(text: str, name: Name, link: re.Match[str], is_settings: bool) -> tuple[int, bool] | None:
    """Where the value ends, and whether the syntax says that it is one. None if it is code or prose."""
    start, before = link.end(), layout.before(text, name.start)
    if name.text.lower() == "identified":
        is_sql = name.text.isupper() or re.search(r"(?i)\b(?:user|grant|role|link) ", before)
        return (end_of_word(text, name, start), True) if link["verb"] and is_sql else None
    is_instruction = name.tells is Tells.PASSWORD and _INSTRUCTION.search(before[-12:])
    if not (is_settings or link["scheme"] or is_instruction or _is_in_text(layout.before(text, start))):
        return None
    is_setting = is_settings and link["sign"] in ("=", ":=", "?=", ":") and not before.strip(" \t-\ufeff")
    rest = _REST_OF_SETTING.match(text, start) if is_setting and name.tells is not Tells.CREDENTIALS else None
    # In a script, a command may follow the assignment, and a reviewer has to see that.
    if rest and (link[0] != "=" or "." in name.text or _PHRASE.fullmatch(rest[0])):
        return rest.end(), True
    end = end_of_word(text, name, start)
    if is_setting or link[0] == "=" or name.text.startswith("-"):
        return end, not text.startswith("-", start)
    if link["space"] and not link["scheme"] and name.text.lower() != "bearer":
        is_told = is_instruction or (name.tells is Tells.PASSWORD and len(link["space"]) > 1)
        return (end, False) if is_told else None
    is_adjective = link["verb"] and text.endswith(("ed", "ing", "ble", "ly"), start, end)
    return (end, False) if _END_OF_PHRASE.match(text, end) and not is_adjective else None


def _is_in_text(before: str) -> bool:
    """Whether what follows this start of a line stands in a string, a comment or a page's text."""
    return bool(_COMMENT_OR_MARKUP.search(before) or re.search("[\"'`]", literals.STRING.sub("", before)))
