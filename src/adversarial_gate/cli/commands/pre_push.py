"""`pre-push`: git's own hook, which unlike a runner's sees every ref of a push."""

import sys
from collections.abc import Sequence

from adversarial_gate.cli import arguments
from adversarial_gate.cli.commands import review
from adversarial_gate.resolve.destination import Push
from adversarial_gate.system.errors import UsageError
from adversarial_gate.system.git import Git


def main(argv: Sequence[str], git: Git | None = None) -> int:
    parser = arguments.new_parser("pre-push", "Review each ref that git lists on stdin, as a pre-push hook.")
    parser.add_argument("remote", help="the remote's name, as git gives it")
    parser.add_argument("url", nargs="?", default="", help="its URL")
    parser.add_argument("--base", metavar="REF", help="the branch whose commits are not part of the push")
    arguments.add_review(parser)
    arguments.add_output(parser)
    flags, pathspec = arguments.split_pathspec(argv)
    args = parser.parse_intermixed_args(flags)
    pushes = []
    for line in filter(None, sys.stdin.buffer.read().decode(errors="backslashreplace").split("\n")):
        fields = line.rstrip("\r").rsplit(" ", 3)
        if len(fields) != 4:
            raise UsageError(f"stdin should hold git's pre-push lines, not: {line[:100]}")
        local_ref, new, remote_ref, old = fields
        if new.strip("0"):  # All zeros is a deletion, which adds nothing.
            refs = {"local_ref": local_ref, "remote_ref": remote_ref}
            pushes.append(
                Push(remote=args.remote, url=args.url, new=new, old=old if old.strip("0") else "", **refs)
            )
    options = arguments.options_from(args, in_hook=True, pathspec=pathspec)
    return review.run(options, pushes, git) if pushes else 0
