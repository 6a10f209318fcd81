"""The author's argument gets one more ruling for each version of the code. Only its evidence counts."""

from msgspec.structs import replace

from adversarial_gate.domain.findings import Finding, Ruling
from adversarial_gate.domain.report import Usage
from adversarial_gate.review import challenge
from adversarial_gate.review.assignment import Assignment
from adversarial_gate.review.challenge import Question, StoredOpinion
from adversarial_gate.review.execute import Executor
from adversarial_gate.review.panel import Panel
from adversarial_gate.system.errors import Incomplete, UsageError


def hear_reply(
    assignment: Assignment, panel: Panel, executor: Executor, finding: Finding, argument: str
) -> tuple[Ruling, Usage]:
    if assignment.code.is_private(finding.path):
        raise UsageError(f"{finding.id} is in a private path, which no model may see.")
    version = (assignment.content.key, assignment.target.head)
    with executor.lock():
        for member in panel.members:
            earlier = executor.store.read(Question("reply", member, finding).name(assignment), StoredOpinion)
            if earlier and (earlier.content == version[0] or earlier.head == version[1]):
                raise UsageError(
                    f"A reply to {finding.id} has had its ruling on this version of the code. "
                    "Change the code, or dismiss the finding."
                )
        panel = executor.probe(panel)
        # The family that made the claim rules only if no other is ready.
        ranks = challenge.candidates(assignment, panel, "reply", finding)
        ready = [list(filter(panel.can_ask, rank)) for rank in ranks]
        for member in next(filter(None, ready), []):
            question = Question("reply", member, finding)
            results = executor.execute([challenge.call_for(assignment, [question], (), argument)])
            panel = panel.after(results)
            for name, stored in challenge.assemble(assignment, results).items():
                executor.store.write(name, replace(stored, argument=argument), durable=True)
                ruling = question.ruled(assignment, stored.opinion).ruling
                return replace(ruling, argument=argument), panel.usage
    cause, remedy = panel.trouble()
    raise Incomplete(f"Nobody ruled on the reply: {cause}.", remedy)
