"""The log's period, its dismissals and its hits by rule."""

import json


def test_it_counts_each_hit_once_and_lists_dismissals_within_the_period(bare):
    bare.start('[[rules]]\nid = "no-print"\npattern = "print"\n')
    bare.commit({"a.py": "print(1)\nprint(2)\n"})
    ref = bare.review("--tier", "checks")["checks"][0]["ref"]
    bare.cli("dismiss", ref, "--reason", "A script's \x1b[31moutput.")
    bare.cli("--tier", "checks")

    log = json.loads(bare.cli("log", "--since", "1h", "--format", "json").stdout)
    assert log["rules"] == [{"name": "no-print", "hits": 2, "dismissed": 1}]
    assert (len(log["runs"]), [dismissal["id"] for dismissal in log["dismissals"]]) == (2, [ref])
    text = bare.cli("log").stdout
    assert "a.py: no-print: A script's" in text and "\x1b" not in text

    assert bare.cli("log", "--since", "2999-01-01").stdout == "No run is logged since 2999-01-01T00:00:00Z.\n"
    assert bare.cli("log", "--since", "soon").code == 2
