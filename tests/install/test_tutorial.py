"""The tutorial's commands, as written. Its `text` blocks are what they must print."""

import re
from pathlib import Path

from adversarial_gate.testing import finding

TUTORIAL = Path(__file__).parents[2] / "docs" / "tutorial.md"
INSTALL = "pipx install .\n"


def test_the_tutorial(bare):
    """The package is installed already, and the user's own config names two scripted reviewers."""
    bare.expose("mkdir")
    bare.at(bare.home).write({".config/adversarial-review/config.toml": bare.panel("alpha", "beta")})
    bare.script("alpha", findings=[finding("ratings.py", "return sum(ratings) / len(ratings)")])
    blocks = re.findall(r"(?ms)^```(sh|text)\n(.*?)^```", TUTORIAL.read_text())
    assert blocks[0] == ("sh", INSTALL)

    folder, output, failed = bare.root, "", []
    for language, text in blocks[1:]:
        if language == "text":
            assert text.strip() in output
            continue
        if "if not ratings:" in text:
            for name in ("alpha", "beta"):
                bare.script(name, verdict={"verdict": "fixed", "quote": "if not ratings:"})
        result = bare.at(folder).run("sh", "-ec", f"trap 'pwd >\"$TMPDIR/folder\"' EXIT\n{text}")
        folder, output = Path((bare.folder / "tmp" / "folder").read_text().strip()), result.output
        if result.code:
            failed.append(text.strip())

    assert failed == ["git push origin ratings"]
    assert "if not ratings:" in bare.at(folder.parent / "server.git").git("show", "ratings:ratings.py")
