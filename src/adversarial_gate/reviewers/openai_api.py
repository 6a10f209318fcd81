"""Any endpoint with OpenAI's chat completions as a reviewer: OpenAI, a gateway, llama.cpp or Ollama."""

import os
from typing import Any

from adversarial_gate.domain.config import ReviewerConfig
from adversarial_gate.reviewers import instructions
from adversarial_gate.reviewers.api import Api, remaining
from adversarial_gate.reviewers.base import Reply, Request, ReviewerError


class OpenAI(Api):
    sdk = "openai"
    own_url = "https://api.openai.com/v1"
    default_model = "gpt-6.3-astra"

    def __init__(self, name: str, config: ReviewerConfig) -> None:
        super().__init__(name, config)
        self.default_family = "openai" if self.is_own(os.environ) else ""

    def call(self, request: Request, key: str) -> Reply:
        import openai

        url = self.url(request.env)
        text, model, ending, usage, refused = "", self.model, None, None, False
        with (
            openai.OpenAI(api_key=key, base_url=url, max_retries=0, timeout=remaining(request)) as client,
            client.chat.completions.create(stream=True, **self._arguments(request)) as stream,
        ):
            for chunk in stream:
                remaining(request)
                model, usage = chunk.model or model, chunk.usage or usage
                for choice in chunk.choices or ():
                    ending = choice.finish_reason or ending
                    if choice.delta:  # Azure sends its filter's verdicts as choices without one.
                        text += choice.delta.content or ""
                        refused = refused or bool(choice.delta.refusal)
                request.progress("writing" if text else "thinking")
        if refused or ending != "stop":
            raise self.unfinished("refusal" if refused else ending)
        if usage and not self.is_own(request.env) and was_cut(request.prompt, usage.prompt_tokens or 0):
            raise ReviewerError(
                "model_unusable",
                f"the server read only {usage.prompt_tokens:,} tokens of the prompt",
                "Raise its context size (Ollama: OLLAMA_CONTEXT_LENGTH), or lower `budget.part_bytes`.",
            )
        return Reply(
            text=text,
            model=model,
            input_tokens=(usage and usage.prompt_tokens) or 0,
            output_tokens=(usage and usage.completion_tokens) or 0,
        )

    def _arguments(self, request: Request) -> dict[str, Any]:
        own = self.is_own(request.env)
        # Local servers enforce the schema without showing it to the model.
        system = f"{instructions.ROLE} {instructions.answer_format(request.schema)}"
        arguments: dict[str, Any] = {
            "model": self.model,
            "messages": [{"role": "system", "content": system}, {"role": "user", "content": request.prompt}],
            "stream_options": {"include_usage": True},
            "extra_body": self.options.extra_body,
        }
        if self.options.structured:
            schema = {"name": request.task, "strict": True, "schema": request.schema}
            arguments["response_format"] = {"type": "json_schema", "json_schema": schema}
        # A model that doesn't reason may reject an effort, and other servers mostly run such models.
        wanted = own or self.config.effort is not None
        if wanted if self.options.reasoning is None else self.options.reasoning:
            arguments["reasoning_effort"] = request.effort
        if self.options.max_tokens:
            arguments["max_completion_tokens" if own else "max_tokens"] = self.options.max_tokens
        return arguments


def was_cut(prompt: str, tokens: int) -> bool:
    """Ollama drops what doesn't fit its context, and answers as if it had read everything.

    Only the count shows it: just a usual context size, or far too few tokens for the text.
    """
    bytes_per_token = 2 if tokens.bit_count() == 1 else 8
    return tokens >= 2000 and len(prompt.encode()) > tokens * bytes_per_token
