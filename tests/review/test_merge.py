import random

import pytest
from msgspec.structs import replace

from adversarial_gate.domain.findings import Finding, Source
from adversarial_gate.review.merge import combine, merge
from adversarial_gate.review.similarity import Place, same_defect

AVERAGE = "return sum(items) / len(items)"
QUERY = "rows = db.execute(f\"SELECT * FROM users WHERE name = '{name}'\")"
FETCH = "data = requests.get(url, verify=False).json()"
ZERO = "Division by zero when items is empty"

REWORDED = [
    (AVERAGE, ZERO, "ZeroDivisionError on an empty list"),
    (AVERAGE, ZERO, "average() crashes on empty input"),
    (AVERAGE, "Division by zero", "Divides by zero if there are no items"),
    (AVERAGE, "Empty list crashes average", "average fails for an empty list"),
    (QUERY, "SQL injection", "SQL injection through name"),
    (QUERY, "SQL injection in find_user", "name is interpolated into the SQL query unescaped"),
    (QUERY, "User input reaches the query unsanitized", "Query is open to SQL injection"),
    (FETCH, "TLS verification is disabled", "Disabled TLS certificate verification allows interception"),
    (FETCH, "Request has no timeout", "Missing timeout can hang the worker forever"),
    ("", "Off-by-one in the loop bound", "Loop reads one past the end of the array"),
    ("", "File handle is never closed", "Leaks the file handle"),
    ("", "user may be None", "Null dereference of user"),
    ("", "Race condition on the counter", "Counter update is not atomic"),
    ("", "Missing await on save()", "save() is not awaited"),
    ("", "Discount is applied twice", "The discount gets applied two times"),
    ("", "Cache key ignores the tenant", "Tenant id is missing from the cache key"),
    ("", "Expired tokens are accepted", "Accepts a token after it expires"),
    ("", "Mutable default argument", "Default list argument is shared between calls"),
    ("", "Admin check is inverted", "Inverted condition lets non-admins in"),
    ("", "Overflow", "Integer overflow"),
    ("", "Bug", "Bug"),
    ("", "!!!", "!!!"),
    (AVERAGE, "列表为空时除以零", "空列表导致除零错误"),
    (QUERY, "用户名存在SQL注入", "直接拼接用户名导致SQL注入漏洞"),
    ("", "折扣被重复计算", "重复计算了折扣金额"),
    ("", "Скидка применяется дважды", "Скидку применяют дважды к заказу"),
]
DIFFERENT = [
    (AVERAGE, ZERO, "sum(items) loses precision for large floats"),
    (AVERAGE, ZERO, "items is consumed twice when it is a generator"),
    (AVERAGE, "average crashes when items is empty", "average crashes when items is None"),
    (QUERY, "SQL injection in find_user", "Connection leak in find_user"),
    (QUERY, "SQL injection through name", "Query on name has no index"),
    (QUERY, "SQL injection in the users query", "The users query returns password hashes"),
    (QUERY, "db.execute result is unbounded", "db.execute runs outside the transaction"),
    (FETCH, "requests.get has no timeout", "requests.get disables TLS verification"),
    (FETCH, "Response status is not checked", "url is not checked against the allow list"),
    ("", "Missing null check on user", "Missing permission check on user"),
    ("", "Discount is applied twice", "Discount can be negative"),
    ("", "Retry loop never sleeps between attempts", "Retry loop swallows the last exception"),
    ("", "parse_config_file ignores the encoding", "parse_config_file accepts duplicate keys"),
    ("", "Password is logged in plain text", "Password comparison is not constant-time"),
    ("", "Session token never expires", "Session token is logged"),
    ("", "Session token is missing", "Session token is predictable"),
    ("", "Cache key ignores the tenant", "Cache grows without bound"),
    ("", "File handle is never closed", "Path traversal through the file name"),
    ("", "Width is not validated", "Height is not validated"),
    ("", "Wrong return value", "Wrong status code returned"),
    ("", "First defect", "Second defect"),
    ("", "Bug A", "Bug B"),
    ("", "Bug", "Problem"),
    ("", "!!!", "???"),
    (AVERAGE, "列表为空时除以零", "列表求和丢失精度"),
    (QUERY, "用户名存在SQL注入", "用户名为空时程序崩溃"),
    ("", "折扣被重复计算", "折扣可能是负数"),
]


def finding(title=ZERO, reviewer="alpha", **fields):
    fields = {"id": f"{reviewer}: {title}", "path": "a.py", "line": 10, "severity": "P1", **fields}
    return Finding(title=title, sources=(Source(reviewer=reviewer, family=reviewer, title=title),), **fields)


def reviewers(findings):
    return [[source.reviewer for source in each.sources] for each in findings]


@pytest.mark.parametrize("why", ["", "This breaks in production. Users will see wrong results."])
@pytest.mark.parametrize(
    ("quote", "first", "second", "same"),
    [(*pair, True) for pair in REWORDED] + [(*pair, False) for pair in DIFFERENT],
)
def test_titles_decide_when_the_explanations_add_nothing(quote, first, second, same, why):
    a, b = finding(first, quote=quote, why=why), finding(second, "beta", quote=quote, why=why)
    assert same_defect(a, b) == same_defect(b, a) == same
    assert len(merge([a, b])) == (1 if same else 2)


def test_the_explanations_decide_when_the_titles_claim_nothing():
    def explained(why):
        return finding("Bug in calc_mean", why=why, quote=AVERAGE)

    empty = explained("An empty list divides by zero.")
    assert same_defect(empty, explained("Raises ZeroDivisionError if the list is empty."))
    assert not same_defect(empty, explained("Refunded orders are included, which lowers the figure."))


def test_an_explanation_can_bridge_two_titles():
    first = finding("Stale price is shown", why="The cache is never invalidated after an update.")
    second = finding("Cache is not invalidated on update", "beta", why="Customers are shown a stale price.")
    assert same_defect(first, second)


def test_a_templated_explanation_is_no_evidence():
    titles = ("Discount is applied twice", "Tax rate is hard-coded")
    a, b = (
        finding(t, why=f"{t}, and customers will notice once this is deployed to production.") for t in titles
    )
    assert not same_defect(a, b)


@pytest.mark.parametrize(
    ("fields", "joined"),
    [
        ({"line": 9}, True),
        ({"line": 13}, True),
        ({"line": 11}, True),
        ({"line": 1, "end_line": 40}, True),
        ({"line": 8}, False),
        ({"line": 14}, False),
        ({"path": "b.py"}, False),
        ({"anchored": False}, False),
    ],
)
def test_findings_must_touch(fields, joined):
    pair = [finding(end_line=12), finding(reviewer="beta", **fields)]
    assert len(merge(pair)) == len(merge(pair[::-1])) == (1 if joined else 2)


def test_a_wide_finding_does_not_join_the_distant_ones_under_it():
    wide = finding("Function is untested", "gamma", line=1, end_line=50)
    assert len(merge([wide, finding(line=5), finding(reviewer="beta", line=40)])) == 3


def test_the_most_severe_member_leads_and_order_is_kept():
    lone = finding("Tax rate is hard-coded", line=90)
    mild, severe = finding(severity="P2"), finding("Division by zero", "beta", severity="P0", why="Theirs.")
    tie = finding(reviewer="gamma", severity="P0", line=9)
    first, second = merge([lone, mild, severe, tie])
    assert first == lone
    assert (second.id, second.title, second.why, second.line) == (severe.id, severe.title, "Theirs.", 10)
    assert reviewers([second]) == [["beta", "alpha", "gamma"]]
    assert combine([mild, severe, tie]) == combine([second, mild]) == second
    assert merge([]) == []


def test_a_reviewers_own_findings_join_only_when_nearly_the_same():
    assert len(merge([finding(), finding("Division by zero when items is an empty list")])) == 1
    assert (
        len(merge([finding(quote=AVERAGE), finding("average() crashes on empty input", quote=AVERAGE)])) == 2
    )


def test_a_finding_about_two_defects_does_not_chain_them():
    injection, leak = "SQL injection through the name", "Database cursor is never closed"
    titles = [injection, injection, f"{injection}, and the database cursor is never closed", leak, leak]
    merged = merge([finding(title, f"r{number}") for number, title in enumerate(titles)])
    assert sorted(len(each.sources) for each in merged) == [2, 3]


def test_two_firm_groups_stay_apart_though_they_resemble_each_other():
    titles = ["host may be nil in the destroy action", "url may be nil before validation of the host"] * 4
    findings = [finding(title, f"r{number}") for number, title in enumerate(titles)]
    assert len(merge(findings, cohesion=0)) == 1
    assert reviewers(merge(findings)) == [["r0", "r2", "r4", "r6"], ["r1", "r3", "r5", "r7"]]


def test_no_source_is_lost_or_repeated():
    draw = random.Random(0)
    titles = [title for _, *pair in REWORDED[:10] for title in pair]
    findings = [finding(draw.choice(titles), f"r{n}", line=draw.randint(1, 12)) for n in range(150)]
    merged = merge(findings)
    assert len(merged) < len(findings)
    assert sorted(name for names in reviewers(merged) for name in names) == sorted(
        f"r{n}" for n in range(150)
    )


@pytest.mark.parametrize("step", [1, 5])
def test_only_findings_that_touch_are_compared(monkeypatch, step):
    compared = []
    monkeypatch.setattr(Place, "likeness", lambda _, *pair: compared.append(pair) or 0.0)
    merge([finding(reviewer=name, line=n * step) for n in range(200) for name in ("alpha", "beta")])
    assert len(compared) == (200 + 199 * 4 if step == 1 else 200)


def test_a_second_pass_by_one_reviewer_merges_like_another_reviewer():
    def from_answer(title, key):
        source = Source(reviewer="alpha", family="alpha", title=title, key=key)
        return replace(finding(title, quote=AVERAGE), sources=(source,))

    first, title = from_answer(ZERO, "review:0"), "average() crashes on empty input"
    assert len(merge([first, from_answer(title, "review:1")])) == 2
    assert len(merge([first, from_answer(title, "checklist:0")])) == 1
