"""Path patterns mean what people expect."""

import pytest

from adversarial_gate.system.paths import matcher, validate


@pytest.mark.parametrize(
    ("pattern", "path", "matches"),
    [
        ("customers/*.{py,csv}", "customers/a.csv", True),
        ("customers/*.{py,csv}", "customers/a.md", False),
        ("{a, b/{c,d}}/", "b/d/x", True),
        ("{{project.name}}/", "{{project.name}}/x", True),
        ("app/[id]/", "app/[id]/page.tsx", True),
        ("v[12]/", "v2/x", True),
    ],
)
def test_braces_and_brackets(pattern, path, matches):
    validate("private_paths", (pattern,))
    assert matcher((pattern,))(path) == matches


@pytest.mark.parametrize("pattern", [" customers/", "customers, legal", "{a,b}" * 20])
def test_a_pattern_that_would_match_nothing_in_silence_is_refused(pattern):
    with pytest.raises(ValueError, match="private_paths"):
        validate("private_paths", (pattern,))
