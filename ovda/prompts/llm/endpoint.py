"""Replies from an OpenAI-compatible endpoint."""

import os
from collections.abc import Sequence
from typing import Any, override

import openai

from ovda.errors import InputError, TransientError
from ovda.prompts.llm.questions import Question
from ovda.prompts.settings import PromptSettings

# Not OPENAI_API_KEY: a manifest sets the endpoint, and could otherwise send that key to any host.
KEY_VARIABLE = "OVDA_LLM_API_KEY"
MAX_TOKENS = 1024  # reasoning models need this many; others stop after one sentence
CLIENT_ERROR_STATUSES = (400, 401, 403, 404, 422)
INVALID_BODY_STATUSES = (400, 422)


class _Client(openai.OpenAI):
    @property
    @override
    def default_headers(self) -> dict[str, str | openai.Omit]:
        """The base class adds OPENAI_ORG_ID, OPENAI_PROJECT_ID and OPENAI_CUSTOM_HEADERS."""
        return {
            "Accept": "application/json",
            "Content-Type": "application/json",
            "User-Agent": self.user_agent,
            "Authorization": f"Bearer {self.api_key}",
        }


class Endpoint:
    """A thread-safe client that retries timeouts, rate limits and server errors, with backoff."""

    def __init__(self, settings: PromptSettings) -> None:
        self.url, self.model = settings.endpoint, settings.llm
        self._api_key = os.environ.get(KEY_VARIABLE, "").strip()
        # Checked here, because the HTTP library's error would quote the key.
        if not (self._api_key.isascii() and self._api_key.isprintable()):
            raise InputError(f"{KEY_VARIABLE} contains a non-ASCII or control character. Copy the key again.")
        self._client = _Client(
            base_url=self.url,
            api_key=self._api_key or "none",
            timeout=settings.timeout,
            max_retries=settings.retries,
        )
        self._optional_parameters = frozenset({"seed", "temperature", "max_completion_tokens"})
        """The optional parameters of the last successful request."""

    def __call__(self, questions: Sequence[Question]) -> list[str]:
        try:
            return [self._generate_reply(question) for question in questions]
        except (openai.OpenAIError, ValueError) as error:
            is_client_error = getattr(error, "status_code", None) in CLIENT_ERROR_STATUSES
            reason = str(error).replace(self._api_key, "[key]") if self._api_key else str(error)
        # Raised outside the handler, unchained: a server may quote the key, and Prefect logs tracebacks.
        message = f"The endpoint {self.url} failed: {reason[:300].rstrip('.')}."
        if is_client_error:
            raise InputError(f"{message} Check prompts.endpoint, prompts.llm and {KEY_VARIABLE}.")
        raise TransientError(f"{message} Finished classes are kept, and the same command continues.")

    def _generate_reply(self, question: Question) -> str:
        reply = _extract_reply(self._request_completion(question))
        return reply.replace(self._api_key, "") if len(self._api_key) > 8 else reply

    def _request_completion(self, question: Question) -> object:
        """Repeat the request without each optional parameter that the endpoint rejects."""
        required = {"model": self.model, "messages": [{"role": "user", "content": question.text}]}
        values: dict[str, Any] = {
            "seed": question.seed,
            "temperature": 1,
            "max_completion_tokens": MAX_TOKENS,
            "max_tokens": MAX_TOKENS,
        }
        parameter_names = self._optional_parameters
        while True:
            body = required | {name: values[name] for name in sorted(parameter_names)}
            try:
                completion = self._client.post("/chat/completions", body=body, cast_to=object)
            except openai.APIStatusError as error:
                if not (rejected := _find_rejected_parameters(error, parameter_names)):
                    raise
                parameter_names -= rejected
                if "max_completion_tokens" in rejected:
                    parameter_names |= {"max_tokens"}  # its older name
            else:
                self._optional_parameters = parameter_names
                return completion


def _find_rejected_parameters(
    error: openai.APIStatusError, parameter_names: frozenset[str]
) -> frozenset[str]:
    """Return the `parameter_names` that `error` mentions, or all if it rejects the body but names none."""
    if isinstance(error, openai.RateLimitError):
        return frozenset()
    mentioned = frozenset(name for name in parameter_names if name in error.message)
    return mentioned or (parameter_names if error.status_code in INVALID_BODY_STATUSES else frozenset())


def _extract_reply(completion: object) -> str:
    match completion:
        case {"choices": [{"message": {"content": content}}, *_]}:
            return _extract_text(content)
        case {"choices": list()}:
            return ""
    raise ValueError("the response is not a chat completion")


def _extract_text(content: object) -> str:
    """`content` is a string or a list of parts. Parts such as reasoning and refusals are skipped."""
    match content:
        case str():
            return content
        case list():
            return "".join(map(_extract_text, content))
        case {"text": text, **fields} if fields.get("type", "text") in ("text", "output_text"):
            return _extract_text(text)
    return ""
