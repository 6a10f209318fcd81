"""The answers that models give, their JSON Schemas, and finding one in a model's output."""

import json
import re
from functools import cache
from typing import Annotated, Any, Literal, TypeVar

import msgspec

from adversarial_gate.domain.findings import Severity, Verdict

T = TypeVar("T", bound=msgspec.Struct)
SIZE_LIMIT = 1_000_000
_OPENING = re.compile(r'\{\s*"')
_MAX_OPENINGS = 1000
_LOWER, _UPPER = ("verdict", "action"), ("severity",)


class Claim(msgspec.Struct, frozen=True):
    path: str
    line: int | None
    quote: str
    severity: Severity
    title: Annotated[str, msgspec.Meta(min_length=1)]
    why: str
    example: str | None = None
    fix: str | None = None
    action: Literal["fixable", "investigate"] | None = None


class Review(msgspec.Struct, frozen=True):
    findings: Annotated[list[Claim], msgspec.Meta(max_length=200)]


class Opinion(msgspec.Struct, frozen=True):
    id: str
    verdict: Verdict
    reason: str
    path: str | None = None
    quote: str | None = None
    severity: Severity | None = None
    condition: str | None = None
    same_as: str | None = None


class Challenge(msgspec.Struct, frozen=True):
    verdicts: list[Opinion]


class Judgement(Challenge, frozen=True):
    conclusion: str | None = None


class InvalidAnswer(ValueError):
    pass


def parse(text: str, kind: type[T]) -> T:
    """The one answer in `text`. A fence or a banner around it is fine; two different answers are not."""
    if not text.strip():
        raise InvalidAnswer("the answer was empty")
    if len(text) > SIZE_LIMIT:
        raise InvalidAnswer("the answer was larger than 1 MB")
    key = kind.__struct_fields__[0]
    objects, cut = _objects(text, key)
    if cut:
        raise InvalidAnswer("the answer was cut off, or its JSON is malformed")
    if not objects:
        raise InvalidAnswer("the answer was prose, with no JSON")
    if failure := next((o["error"] for o in objects if o.get("error") and o.get(key) == []), None):
        raise InvalidAnswer(f"the answer reports an error: {str(failure)[:200]}")
    try:
        found = [msgspec.convert(o, kind, strict=False) for o in [o for o in objects if key in o] or objects]
    except (msgspec.ValidationError, UnicodeError) as error:
        raise InvalidAnswer(f"the answer does not fit the schema: {error}") from None
    if any(other != found[0] for other in found):
        raise InvalidAnswer("the output held two different answers")
    return found[0]


@cache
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


def _objects(text: str, key: str) -> tuple[list[dict[str, Any]], bool]:
    """The outermost JSON objects, and whether one that began an answer never ended."""
    decoder = json.JSONDecoder(object_hook=_tidy, strict=False)
    objects: list[dict[str, Any]] = []
    position = 0
    for _ in range(_MAX_OPENINGS):
        opening = _OPENING.search(text, position)
        if opening is None:
            return objects, False
        try:
            value, position = decoder.raw_decode(text, opening.start())
            before, after = text[max(0, opening.start() - 9) : opening.start()], text[position : position + 9]
            # In the middle of a sentence, it is an example and not the answer.
            if not (re.search(r"\w[ `]+\Z", before) or re.match(r"[ `,]+\w", after)) or value.get(key):
                objects.append(value)
        except json.JSONDecodeError as error:
            if f'"{key}' in text[opening.start() : error.pos + len(key) + 1]:
                break
            position = max(error.pos, opening.end())
        except (RecursionError, ValueError):
            break
    return objects, True


def _tidy(fields: dict[str, Any]) -> dict[str, Any]:
    """Models that no schema constrains vary the case of words, and write "" for nothing."""
    for key, value in fields.items():
        if isinstance(value, str):
            value = value.encode(errors="replace").decode()  # JSON can spell half a surrogate pair.
            if key in _LOWER or key in _UPPER:
                value = (value.upper() if key in _UPPER else value.lower()).strip() or None
            fields[key] = value
    return fields
