"""Code and comments are told apart without taking a string for either."""

import pytest

from adversarial_gate.review.comments import without_comments


@pytest.mark.parametrize(
    ("path", "text", "code"),
    [
        ("a.py", 'x = "#" // 2  # Half.', 'x = "#" // 2  '),
        ("a.py", 'def f():\n    """One.\n    Two."""\n    g()', "def f():\n\n\n    g()"),
        ("a.py", 'run(\n    """SELECT 1 # x"""\n)', 'run(\n    """SELECT 1 # x"""\n)'),
        ("a.js", 'glob("src/*"); f(); /* One.\nTwo. */ g(); // Three.', 'glob("src/*"); f(); \n g(); '),
        ("a.php", "f(); # One.\ng(); // Two.", "f();\ng(); "),
        ("a.dart", "f(); // One.", "f();"),
        ("a.sh", "  /*) f ;;\ng", "  /*) f ;;\ng"),
        ("a.lua", "-- Half.\nx = y // 2", "\nx = y // 2"),
        ("a.sh", "#!/bin/sh\nrm /tmp/* $# # All.", "#!/bin/sh\nrm /tmp/* $#"),
    ],
)
def test_only_comments_go(path, text, code):
    assert without_comments(path, text.split("\n")) == code.split("\n")
