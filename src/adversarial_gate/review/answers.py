"""The answers that models give, their JSON Schemas, and finding one in a model's output."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any, Literal, Self, TypeVar, get_args

import msgspec

from adversarial_gate.domain.findings import Harm, Reach, Severity, Verdict
from adversarial_gate.system.patterns import pattern

SIZE_LIMIT = 1_000_000
MOST_FINDINGS = 200
_MOST_OPENINGS = 1000
_OPENING = pattern(
    r"""\{\s*"|\[\s*\{\s*["']|(?<!`)(?:<|\[(?=/?THINK\]))(/?)((?i:think|thinking|thought|reasoning)[>\]])"""
)
_TAG = pattern(
    r"(?:(?<![\w`])[<◁]|<(?=[|/]))[|/]{0,2}([A-Za-z][\w:-]{0,40})(?: [\w-]+=[^<>\n]{0,80})?\|?[>▷]"
)
_THINKING = {"think", "thinking", "thought", "reasoning", "scratchpad", "analysis"}
_DOUBT = pattern(r"(?i)\b(?:wait|hmm|actually|but|however|let me (?!know))\b")
"""In a sentence that breaks off after the answer. A program's footer may lack a full stop too."""
_CUT_OFF = "the answer was cut off, or its JSON is malformed"
_MALFORMED = "these findings lack a `severity` of P0 to P3, or a title"
_ADMISSION = pattern(
    r"((could|did|can?) ?n[o'\u2019]t|(un|not )able to|failed to) "
    r"((read|open|access|load|review|help)\b|see (the|this|these|it)\b)"
    r"|n[o'\u2019]t be (read|opened|loaded|reviewed)|(^|\b(I|we) ha(ve|d) )no access\b"
    r"|\bI do ?n[o'\u2019]t (see the (diff|code|files?)|have access)\b"
    r"|(^|\n)\W*P[01]\W?: (?!no)"  # It tells of a defect that is not in its list.
    r"|\bno (diff|code|files?|changes?) (was|were) (provided|given|attached)",
    re.IGNORECASE,
)


class InvalidAnswer(ValueError):
    pass


class Answer(msgspec.Struct, frozen=True):
    """The first field of each kind of answer is the one by which it is recognised."""

    @classmethod
    def read(cls, values: list[Any], prose: str, *, cut_off: bool) -> Self:
        """The answer in the JSON values of a model's output. `prose` is the text around them."""
        if cut_off:
            raise InvalidAnswer(_CUT_OFF)
        named = [value for value in values if isinstance(value, dict) and cls.__struct_fields__[0] in value]
        try:
            first, *others = (msgspec.convert(value, cls, strict=False) for value in named or values)
        except msgspec.ValidationError as error:
            raise InvalidAnswer(f"the answer does not fit the schema: {error}") from None
        if any(other != first for other in others):
            raise InvalidAnswer("the output held two different answers")
        return first

    def after(self, earlier: Self) -> Self:
        """This answer, given that an earlier one to the same question fell short."""
        return self


T = TypeVar("T", bound=Answer)


class Claim(msgspec.Struct, frozen=True, kw_only=True):
    path: str
    line: int | None = None
    quote: str
    title: str
    why: str = ""
    example: str | None = None
    harm: Harm | None = None
    reach: Reach | None = None
    severity: Severity
    fix: str | None = None
    action: Literal["fixable", "investigate"] | None = None


class ReviewAnswer(Answer, frozen=True):
    findings: list[Claim]
    unread: str | None = None
    """Why the review is not whole: the model says so, or part of its answer was unusable."""

    @classmethod
    def read(cls, values: list[Any], prose: str, *, cut_off: bool) -> Self:
        """Every claim that can be read is kept, whatever is wrong around it."""
        items = _items(values, "findings", "title", cut_off=cut_off)
        if len(items) > MOST_FINDINGS:
            raise InvalidAnswer(f"the answer held more than {MOST_FINDINGS} findings")
        claims = [_claim(item) for item in items]
        wrappers = [value for value in values if isinstance(value, dict) and "findings" in value]
        remarks = [_text(value) for wrapper in wrappers for value in wrapper.values()] if not items else []
        stated = [_excuse(wrapper) for wrapper in wrappers]
        if malformed := [item for item, claim in zip(items, claims, strict=True) if claim is None]:
            unread = f"{_MALFORMED}: {json.dumps(malformed, ensure_ascii=False)[:2000]}"
        elif cut_off:
            unread = _CUT_OFF
        elif reason := next(filter(None, stated), None):
            unread = f"it could not read the work: {_text(reason)[:300]}"
        elif not items and (admission := next(filter(_ADMISSION.search, [prose, *remarks]), None)):
            unread = f"it says: {admission.strip()[:300]}"
        else:
            unread = None
        return cls(list(dict.fromkeys(filter(None, claims))), unread)

    def after(self, earlier: Self) -> Self:
        known = {(claim.path, claim.quote, claim.title, claim.severity) for claim in earlier.findings}
        new = [c for c in self.findings if (c.path, c.quote, c.title, c.severity) not in known]
        # A malformed claim that is simply left out the second time has not been withdrawn on evidence.
        dropped = (earlier.unread or "").startswith(_MALFORMED) and not new
        unread = "it left out a malformed finding that it was asked to give again" if dropped else self.unread
        return type(self)(earlier.findings + new, unread)


class Opinion(msgspec.Struct, frozen=True):
    """A challenger's verdict as it was given. It becomes a `Ruling` once its evidence is checked."""

    id: str
    verdict: Verdict
    reason: str = ""
    path: str | None = None
    quote: str | None = None
    harm: Harm | None = None
    reach: Reach | None = None
    severity: Severity | None = None
    condition: str | None = None
    same_as: str | None = None


class ChallengeAnswer(Answer, frozen=True):
    verdicts: list[Opinion]

    @classmethod
    def read(cls, values: list[Any], prose: str, *, cut_off: bool) -> Self:
        """A verdict that can't be read is left out, so its claim is asked about again."""
        items = _items(values, "verdicts", "verdict", cut_off=cut_off)
        # What can't be read may have taken back a verdict that clears something.
        unread = {_text(item.get("id")) for item in items if isinstance(item, dict) and not _opinion(item)}
        opinions = [
            opinion
            for opinion in filter(None, map(_opinion, items))
            if opinion.verdict == "upheld" or not (cut_off or opinion.id in unread)
        ]
        last = values[-1] if isinstance(values[-1], dict) else {}
        conclusion = _text(last.get("conclusion")) or None
        return msgspec.convert({"verdicts": opinions, "conclusion": conclusion}, cls)

    def after(self, earlier: Self) -> Self:
        return msgspec.structs.replace(self, verdicts=list(dict.fromkeys(earlier.verdicts + self.verdicts)))


class JudgeAnswer(ChallengeAnswer, frozen=True):
    conclusion: str | None = None


def parse(text: str, kind: type[T]) -> T:
    """The answer in a model's output. A fence, a banner or a closed thinking block around it is fine."""
    if not text.strip():
        raise InvalidAnswer("the answer was empty")
    if len(text) > SIZE_LIMIT:
        raise InvalidAnswer("the answer was larger than 1 MB")
    values, prose, cut_off = _scan(text, kind.__struct_fields__[0])
    if not values:
        raise InvalidAnswer(_CUT_OFF if cut_off else "the answer was prose, with no JSON")
    return kind.read(values, prose, cut_off=cut_off)


def schema_of(kind: type[msgspec.Struct]) -> dict[str, Any]:
    """In the strict form that every vendor accepts: no references, and every property required."""
    schema = msgspec.json.schema(kind)

    def strict(node: dict[str, Any]) -> dict[str, Any]:
        node = schema["$defs"][node["$ref"].rpartition("/")[2]] if "$ref" in node else node
        result = {key: node[key] for key in ("type", "enum") if key in node}
        if "enum" in node:
            result["type"] = "string"
        if "anyOf" in node:
            result["anyOf"] = [strict(choice) for choice in node["anyOf"]]
        if "items" in node:
            result["items"] = strict(node["items"])
        if "properties" in node:
            result["properties"] = {name: strict(value) for name, value in node["properties"].items()}
            result |= {"required": list(node["properties"]), "additionalProperties": False}
        return result

    return strict(schema)


def _scan(text: str, key: str) -> tuple[list[Any], str, bool]:
    """The outermost JSON values outside any thinking, the prose around them, and whether one never ended."""
    decoder = json.JSONDecoder(object_hook=_whole_characters, strict=False)
    values: list[Any] = []
    prose, cut_off, position = "", False, 0
    answered_at = 0
    for _ in range(_MOST_OPENINGS):
        opening = _OPENING.search(text, position)
        if opening is None:
            prose += text[position:]
            if values and _is_draft(prose[:answered_at], prose[answered_at:]):
                cut_off = True
            return values, prose, cut_off
        start = opening.start()
        prose += text[position:start]
        position = start + 1
        if opening[1]:
            # Some chat templates open the block themselves, so only its end shows. A model may also be
            # quoting that tag from the diff, so what it has claimed so far is kept.
            values = _claims_among(values, key)
            prose, answered_at, cut_off = "", 0, False
        elif opening[2]:
            position = text.find(f"{text[start]}/{opening[2]}", start) + 1
            if not position:
                break
        else:
            try:
                value, position = decoder.raw_decode(text, start)
            except json.JSONDecodeError as error:
                cut_off |= text[start] == "[" or f'"{key}' in text[start : error.pos + len(key) + 1]
                continue
            except (RecursionError, ValueError):
                break
            if not _is_example(value, key, text[max(0, start - 9) : start], text[position : position + 9]):
                values.append(value)
                answered_at = len(prose)
    return values, prose, True


def _claims_among(values: list[Any], key: str) -> list[Any]:
    """What counts even as a draft. An empty review or a verdict could clear something, so those don't."""
    return [value for value in values if key == "findings" and (isinstance(value, list) or value.get(key))]


def _is_draft(before: str, after: str) -> bool:
    """Whether the prose around the last value shows thinking that was cut off, under any tag or none."""
    rest = _TAG.sub("", after).strip("` \t\r\n")
    if rest[-1:].islower() and _DOUBT.search(rest):
        return True
    # The last word is what `<|begin_of_thought|>` shares with `<|end_of_thought|>`.
    opened, later = (
        Counter(re.split("[_:-]", name.lower())[-1] for name in _TAG.findall(part))
        for part in (before, after)
    )
    unclosed = {name for name, times in opened.items() if times % 2 and name not in later}
    return bool(unclosed & _THINKING) or bool(unclosed and rest)


def _is_example(value: Any, key: str, before: str, after: str) -> bool:
    """An empty answer in the middle of a sentence only shows the format."""
    in_sentence = re.search(r"\w(?<!```json)[ `]+\Z", before) or re.match(r"[ `,]+\w", after)
    return bool(in_sentence) and isinstance(value, dict) and value.get(key) == []


def _excuse(wrapper: dict[str, Any]) -> Any:
    """Why the model says that it gave no whole review. Some fill every field, if only with "none"."""
    if wrapper.get("status") in ("error", "failed"):
        return wrapper
    reasons = filter(None, (wrapper.get("unread"), wrapper.get("error")))
    return next(
        (one for one in reasons if _text(one).lower().strip(" .") not in ("none", "null", "n/a")), None
    )


def _items(values: list[Any], key: str, telling_field: str, *, cut_off: bool) -> list[Any]:
    """The findings or verdicts, whether they come under `key`, in a bare list or one by one."""
    lists = list(_lists(values, key, telling_field))
    if cut_off and not any(lists):
        raise InvalidAnswer(_CUT_OFF)
    if not lists:
        raise InvalidAnswer(f"the answer does not fit the schema: it has no list of `{key}`")
    return [item for found in lists for item in found]


def _lists(values: list[Any], key: str, telling_field: str) -> Iterator[list[Any]]:
    has_wrapper = any(isinstance(value, dict) and key in value for value in values)
    for value in values:
        if isinstance(value, dict) and isinstance(value.get(key), list):
            yield value[key] or _misplaced(value, telling_field)
        elif isinstance(value, list) or telling_field in value:
            items = value if isinstance(value, list) else [value]
            # Beside the answer, JSON with none of its fields is an example of the code's own data.
            if not has_wrapper or any(map(_has_fields, items)):
                yield items
        elif not has_wrapper and (nested := _misplaced(value, telling_field)):
            yield nested


def _has_fields(item: Any) -> bool:
    fields = {*Claim.__struct_fields__, *Opinion.__struct_fields__}
    return isinstance(item, dict) and ("severity" in item or len(fields & item.keys()) > 1)


def _misplaced(wrapper: dict[str, Any], telling_field: str) -> list[Any]:
    """A model that no schema constrains may leave the right list empty, and fill one of its own."""
    items = [item for value in wrapper.values() if isinstance(value, list) for item in value]
    inner = (value for value in wrapper.values() if isinstance(value, dict))
    nested = [item for value in inner for item in _misplaced(value, telling_field)]
    return [
        item for item in items if isinstance(item, dict) and {telling_field, "severity"} & item.keys()
    ] + nested


def _claim(item: Any) -> Claim | None:
    fields = item if isinstance(item, dict) else {}
    harm, reach = _choice(fields.get("harm"), Harm), _choice(fields.get("reach"), Reach)
    severity = _choice(_text(fields.get("severity")).strip().partition(" ")[0], Severity)
    if harm and reach:
        severity = severity or "P1"  # The facts decide, so any value will do.
    title = _text(fields.get("title")).strip() or _text(fields.get("why"))[:200].strip()
    if not (severity and title):
        return None
    line = re.search(r"\d{1,9}", _text(fields.get("line")))
    return Claim(
        path=_text(fields.get("path")),
        line=int(line[0]) if line else None,
        quote=_text(fields.get("quote")),
        title=title,
        why=_text(fields.get("why")),
        example=_text(fields.get("example")) or None,
        harm=harm,
        reach=reach,
        severity=severity,
        fix=_text(fields.get("fix")) or None,
        action=_choice(fields.get("action"), Literal["fixable", "investigate"]),
    )


def _opinion(item: Any) -> Opinion | None:
    fields = item if isinstance(item, dict) else {}
    verdict = _choice(fields.get("verdict"), Verdict)
    if verdict is None:
        return None
    return Opinion(
        id=_text(fields.get("id")).strip(),
        verdict=verdict,
        reason=_text(fields.get("reason")),
        harm=_choice(fields.get("harm"), Harm),
        reach=_choice(fields.get("reach"), Reach),
        severity=_choice(fields.get("severity"), Severity),
        **{name: _text(fields.get(name)) or None for name in ("path", "quote", "condition", "same_as")},
    )


def _choice(value: Any, choices: Any) -> Any:
    """Models that no schema constrains vary the case of words."""
    word = _text(value).strip().lower()
    return next((choice for choice in get_args(choices) if choice.lower() == word), None)


def _text(value: Any) -> str:
    if isinstance(value, list):
        return "\n".join(map(_text, value))
    return "" if value is None else str(value).encode(errors="replace").decode()


def _whole_characters(fields: dict[str, Any]) -> dict[str, Any]:
    """JSON can spell half of a surrogate pair, which could not be stored."""
    return {key: _text(value) if isinstance(value, str) else value for key, value in fields.items()}
