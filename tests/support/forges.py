"""GitHub and GitLab on loopback, with one pull request: `feature` into `main` in a project's remote.

They follow the published APIs as far as comments go, with small pages.
"""

import json
import re
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs, urlsplit

import graphql

PAGE = 2
US = "bot"
SCHEMA = graphql.build_schema("""
type Query { repository(owner: String!, name: String!): Repository }
type Repository { pullRequest(number: Int!): PullRequest }
type PullRequest {
  comments(first: Int, after: String): Comments!
  reviewThreads(first: Int, after: String): Threads!
}
type PageInfo { hasNextPage: Boolean! endCursor: String }
type Comments { pageInfo: PageInfo! nodes: [Comment] }
type Threads { pageInfo: PageInfo! nodes: [Thread] }
type Comment { id: ID! body: String! viewerDidAuthor: Boolean! }
type Thread { id: ID! isResolved: Boolean! comments(first: Int, after: String): Comments! }
type Payload { clientMutationId: String }
input UpdateIssueCommentInput { id: ID! body: String! }
input UpdatePullRequestReviewCommentInput { pullRequestReviewCommentId: ID! body: String! }
input ResolveReviewThreadInput { threadId: ID! }
input UnresolveReviewThreadInput { threadId: ID! }
type Mutation {
  updateIssueComment(input: UpdateIssueCommentInput!): Payload
  updatePullRequestReviewComment(input: UpdatePullRequestReviewCommentInput!): Payload
  resolveReviewThread(input: ResolveReviewThreadInput!): Payload
  unresolveReviewThread(input: UnresolveReviewThreadInput!): Payload
}
""")


@dataclass
class Note:
    body: str
    author: str = US
    is_thread: bool = False
    path: str | None = None
    line: int | None = None
    resolved: bool = False


class Refused(Exception):
    def __init__(self, status, message, headers=()):
        super().__init__(message)
        self.answer = status, {"message": message}, dict(headers)


class Forge:
    """`faults` has one entry for each coming write: None, or an error and whether the write lands anyway."""

    def __init__(self, project):
        self.remote = project.at(project.remote)
        self.notes, self.faults, self.writes = [], [], 0
        self.may_write = self.may_resolve = True
        forge = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                sent = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
                url = urlsplit(self.path)
                try:
                    if not re.search(r"\bdummy-token\b", str(self.headers)):
                        raise Refused(401, "Bad credentials")
                    status, value, headers = forge.route(self.command, url.path, parse_qs(url.query), sent)
                except Refused as refused:
                    status, value, headers = refused.answer
                data = json.dumps(value).encode()
                self.send_response(status)
                for header in {
                    "Content-Type": "application/json",
                    "Content-Length": len(data),
                    **headers,
                }.items():
                    self.send_header(*header)
                self.end_headers()
                self.wfile.write(data)

            do_POST = do_PUT = do_GET

            def log_message(self, *args):
                pass

        self.server = HTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server.server_port}"

    def __enter__(self):
        threading.Thread(target=self.server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.server.shutdown()
        self.server.server_close()

    @property
    def threads(self):
        return [note for note in self.notes if note.author == US and note.is_thread]

    @property
    def summaries(self):
        return [note for note in self.notes if note.author == US and not note.is_thread]

    def head(self):
        return self.remote.git("rev-parse", "feature")

    def diffs(self):
        """Each changed file's hunks, by its old and new path."""
        rows = [
            row.split("\t") for row in self.remote.git("diff", "--name-status", "main...feature").splitlines()
        ]
        texts = {(row[1], row[-1]): self.remote.git("diff", "main...feature", "--", *row[1:]) for row in rows}
        return {paths: "".join(text.partition("@@")[1:]) for paths, text in texts.items()}

    def shown(self):
        """The old number of each line that the diff shows of a new file; None for an added line."""
        lines = {}
        for (_, path), diff in self.diffs().items():
            for text in diff.splitlines():
                if hunk := re.match(r"@@ -(\d+)\S* \+(\d+)", text):
                    old, new = map(int, hunk.groups())
                    continue
                if text[0] in " +":
                    lines[path, new] = old if text[0] == " " else None
                old, new = old + (text[0] in " -"), new + (text[0] in " +")
        return lines

    def write(self, change):
        if not self.may_write:
            raise Refused(403, "Resource not accessible by integration")
        error, lands = (self.faults.pop(0) if self.faults else None) or (None, True)
        if lands:
            self.writes += 1
            change()
        if error:
            raise error

    def add(self, note):
        if len(note.body) > 65_536:
            raise Refused(422, "Body is too long (maximum is 65536 characters)")
        self.write(lambda: self.notes.append(note))
        return len(self.notes) - 1

    def change(self, number, **values):
        """Whoever may write can edit anyone's comment, so nothing here protects other people's."""
        if "resolved" in values and not self.may_resolve:
            raise Refused(403, "Resource not accessible by integration")
        self.write(lambda: vars(self.notes[int(number)]).update(values))


class GitHub(Forge):
    @property
    def env(self):
        names = {"GITHUB_REPOSITORY": "team/app", "GITHUB_REF": "refs/pull/7/merge"}
        return {**names, "GITHUB_API_URL": f"{self.url}/api/v3", "GITHUB_TOKEN": "dummy-token"}

    def route(self, method, path, query, sent):
        match method, path.removeprefix("/api/v3/repos/team/app"):
            case "GET", "/pulls/7":
                issue = f"{self.url}/api/v3/repos/team/app/issues/7"
                return 200, {"url": self.url + path, "issue_url": issue, "head": {"sha": self.head()}}, {}
            case "POST", "/issues/7/comments":
                return 201, {"node_id": f"comment-{self.add(Note(sent['body']))}"}, {}
            case "POST", "/pulls/7/comments":
                if sent.get("subject_type") == "file":
                    placed = sent["path"] in [new for _, new in self.diffs()]
                else:
                    placed = (sent["path"], sent["line"]) in self.shown() and sent["side"] == "RIGHT"
                if not placed or sent["commit_id"] != self.head():
                    raise Refused(422, "Validation Failed")
                return 201, {"id": self.add(Note(sent["body"], US, True, sent["path"], sent.get("line")))}, {}
            case "POST", "/api/graphql":
                done = graphql.graphql_sync(SCHEMA, sent["query"], self.root(), None, sent["variables"])
                for error in done.errors or ():
                    if isinstance(error.original_error, Refused) and error.original_error.answer[0] != 403:
                        raise error.original_error
                return 200, done.formatted, {}
        raise Refused(404, "Not Found")

    def root(self):
        def paged(nodes):
            def page(info, first, after="0"):
                assert first <= 100
                start = int(after or 0)
                end = start + min(first, PAGE)
                return {
                    "nodes": nodes[start:end],
                    "pageInfo": {"hasNextPage": end < len(nodes), "endCursor": str(end)},
                }

            return page

        def mutation(key, prefix, **fixed):
            return lambda info, input: self.change(input.pop(key).removeprefix(prefix), **input, **fixed)

        comments, threads = [], []
        for number, note in enumerate(self.notes):
            node = {"body": note.body, "viewerDidAuthor": note.author == US}
            if note.is_thread:
                reply = {"id": "reply", "body": "Why?", "viewerDidAuthor": False}
                replies = paged([node | {"id": f"review-{number}"}, reply])
                threads.append({"id": f"thread-{number}", "isResolved": note.resolved, "comments": replies})
            else:
                comments.append(node | {"id": f"comment-{number}"})
        return {
            "repository": {"pullRequest": {"comments": paged(comments), "reviewThreads": paged(threads)}},
            "updateIssueComment": mutation("id", "comment-"),
            "updatePullRequestReviewComment": mutation("pullRequestReviewCommentId", "review-"),
            "resolveReviewThread": mutation("threadId", "thread-", resolved=True),
            "unresolveReviewThread": mutation("threadId", "thread-", resolved=False),
        }


class GitLab(Forge):
    def __init__(self, project):
        super().__init__(project)
        self.versions, self.label_events = [], []

    @property
    def env(self):
        names = {"CI_MERGE_REQUEST_PROJECT_ID": "1", "CI_MERGE_REQUEST_IID": "7"}
        return {**names, "CI_SERVER_URL": self.url, "GITLAB_TOKEN": "dummy-token"}

    def pushed(self):
        """Each push makes a version of the diff. They are listed newest first."""
        self.versions.insert(0, {**self._event(), "head_commit_sha": self.head()})

    def label(self, name, action="add"):
        """The event of a label that was deleted since has none."""
        self.label_events.append({**self._event(), "action": action, "label": name and {"name": name}})

    def _event(self):
        number = len(self.versions) + len(self.label_events)
        return {"id": number, "created_at": f"2027-01-01T10:{number:02}:00.000Z"}

    def route(self, method, path, query, sent):
        if path == "/api/v4/user":
            return 200, {"id": 1, "username": US}, {}
        match method, *path.removeprefix("/api/v4/projects/1/merge_requests/").split("/"):
            case "GET", "7":
                return 200, {"iid": 7, "sha": self.head(), "diff_refs": self.refs()}, {}
            case "GET", "7", "diffs":
                files = [{"old_path": o, "new_path": n, "diff": d} for (o, n), d in self.diffs().items()]
                return self.page(files, path, query)
            case "GET", "7", "versions":
                return self.page(self.versions, path, query)
            case "GET", "7", "resource_label_events":
                return self.page(self.label_events, path, query)
            case "GET", "7", "discussions":
                return self.page([self.discussion(number) for number in range(len(self.notes))], path, query)
            case "POST", "7", "notes":
                return 201, {"id": self.add(Note(sent["body"].strip()))}, {}
            case "POST", "7", "discussions":
                place = self.place(sent["position"]) if "position" in sent else ()
                return 201, self.discussion(self.add(Note(sent["body"].strip(), US, True, *place))), {}
            case "PUT", "7", "discussions", thread:
                self.change(thread.removeprefix("thread-"), resolved=sent["resolved"])
                return 200, {}, {}
            case ("PUT", "7", "notes", number) | ("PUT", "7", "discussions", _, "notes", number):
                self.change(number, body=sent["body"].strip())
                return 200, {}, {}
        raise Refused(404, "404 Not found")

    def refs(self):
        base, start = self.remote.git("merge-base", "main", "feature"), self.remote.git("rev-parse", "main")
        return {"base_sha": base, "start_sha": start, "head_sha": self.head()}

    def place(self, position):
        place = position["new_path"], position["new_line"]
        if (
            not self.refs().items() <= position.items()
            or (position["old_path"], position["new_path"]) not in self.diffs()
            or self.shown().get(place, "not shown") != position.get("old_line")
        ):
            raise Refused(400, '400 Bad request - Note {:line_code=>["must be a valid line code"]}')
        return place

    def discussion(self, number):
        note = self.notes[number]
        first = {
            "id": number,
            "body": note.body,
            "author": {"id": 1 if note.author == US else 2},
            "system": False,
        }
        state = {"resolvable": True, "resolved": note.resolved} if note.is_thread else {"resolvable": False}
        return {"id": f"thread-{number}", "individual_note": not note.is_thread, "notes": [first | state]}

    def page(self, values, path, query):
        number = int(query.get("page", [1])[0])
        link = {"Link": f'<{self.url}{path}?page={number + 1}>; rel="next"'}
        return 200, values[(number - 1) * PAGE : number * PAGE], link if number * PAGE < len(values) else {}
