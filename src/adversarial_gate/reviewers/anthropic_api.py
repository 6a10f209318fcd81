"""The Anthropic API as a reviewer."""

from typing import TYPE_CHECKING, Any

from adversarial_gate.reviewers import instructions, tools
from adversarial_gate.reviewers.api import Api, Conversation, remaining
from adversarial_gate.reviewers.base import Request

if TYPE_CHECKING:
    from anthropic.lib.streaming import BetaMessageStream, MessageStream

_MAX_TOKENS = 64_000
_CACHED = {"cache_control": {"type": "ephemeral"}}


class Anthropic(Api):
    default_family = "anthropic"
    sdk = "anthropic"
    own_url = "https://api.anthropic.com"
    default_model = "claude-opus-5-6"

    def call(self, request: Request, key: str, talk: Conversation) -> str:
        import anthropic

        url, arguments = self.url(request.env), self._arguments(request, talk)
        with anthropic.Anthropic(
            api_key=key, base_url=url, max_retries=0, timeout=remaining(request)
        ) as client:
            if talk.toolbox is None:
                with client.messages.stream(**arguments) as stream:
                    ending, text = _read(stream, request, talk)
            else:
                # With a thread, the vendor would store the conversation.
                runner = client.beta.messages.tool_runner(
                    tools=_tools(talk.toolbox),
                    stream=True,
                    thread=False,
                    max_iterations=talk.most_turns,
                    **arguments,
                )
                for turn in runner:
                    ending, text = _read(turn, request, talk)
                    if talk.must_answer:
                        runner.set_messages_params(lambda sent: {**sent, "tool_choice": {"type": "none"}})
        if ending != "end_turn":
            raise self.unfinished(ending)
        return text

    def _arguments(self, request: Request, talk: Conversation) -> dict[str, Any]:
        import anthropic

        output: dict[str, Any] = {}
        prompt = {"type": "text", "text": request.prompt}
        arguments: dict[str, Any] = {
            "model": self.model,
            "max_tokens": self.options.max_tokens or _MAX_TOKENS,
            "system": talk.role,
            "messages": [{"role": "user", "content": [prompt | _CACHED] if talk.toolbox else [prompt]}],
            "extra_body": self.options.extra_body,
        }
        if talk.toolbox and self.is_own(request.env):
            arguments |= _CACHED  # This caches each turn's results too. Not every gateway takes it.
        if self.options.structured:
            output["format"] = {"type": "json_schema", "schema": anthropic.transform_schema(request.schema)}
        else:
            arguments["system"] += f" {instructions.answer_format(request.schema)}"
        if self.options.reasoning is not False:
            output["effort"] = request.effort
            arguments["thinking"] = {"type": "adaptive"}
        return arguments | ({"output_config": output} if output else {})


def _read(
    stream: "MessageStream[Any] | BetaMessageStream[Any]", request: Request, talk: Conversation
) -> tuple[str | None, str]:
    """Why one turn ended, and its text."""
    for event in stream:
        remaining(request)
        if event.type == "content_block_start":
            request.progress("writing" if event.content_block.type == "text" else "thinking")
    message = stream.get_final_message()
    usage = message.usage
    cached = (usage.cache_creation_input_tokens or 0) + (usage.cache_read_input_tokens or 0)
    talk.count(message.model, usage.input_tokens + cached, usage.output_tokens)
    return message.stop_reason, "".join(block.text for block in message.content if block.type == "text")


def _tools(toolbox: tools.Toolbox) -> list[Any]:
    from anthropic import beta_tool

    def bind(name: str, description: str, parameters: dict[str, Any]) -> Any:
        def run(**arguments: object) -> str:
            return toolbox.run(name, arguments)

        return beta_tool(run, name=name, description=description, input_schema=parameters)

    return [bind(**definition) for definition in tools.definitions()]
