import pytest

from adversarial_gate.history.learnings import Learning, concerning


@pytest.mark.parametrize(
    ("about", "reaches"), [(".", True), ("lib", True), ("lib/a.py", True), ("li", False)]
)
def test_a_learning_reaches_the_files_in_its_folder(about, reaches):
    learning = Learning(
        type="tool", key="k", insight="Cents.", confidence=8, source="observed", files=(about,)
    )
    assert bool(concerning([learning], ["lib/a.py"])) == reaches
