"""The docs' config samples load, their options exist, and their links lead somewhere."""

import re
from pathlib import Path

import pytest

from adversarial_gate.resolve import config_files

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *ROOT.glob("src/*/install/SKILL.md")]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_samples_and_links(page, tmp_path):
    text = page.read_text()
    for sample in re.findall(r"(?ms)^```toml\n(.*?)^```", text):
        (tmp_path / "sample.toml").write_text(sample)
        assert config_files.from_file(tmp_path / "sample.toml", required=True).values
    for name, anchor in re.findall(r"\]\((?!https:)([^)#]*)(?:#([^)]*))?\)", text):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text())
            assert anchor in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in headings]


def test_every_option_of_a_review_is_documented_and_no_other(bare):
    documented = (ROOT / "docs/commands.md").read_text().split("## Options of a review")[1].split("\n## ")[0]
    options = re.compile(r"--[a-z][a-z-]+")
    assert set(options.findall(documented)) == set(options.findall(bare.cli("--help").stdout)) - {
        "--help",
        "--version",
    }
