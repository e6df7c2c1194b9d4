"""Conversations to token ids and labels."""

import functools
import json
import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from feedline.core import checks
from feedline.core.columns import Array, Column
from feedline.core.describe import digest
from feedline.core.errors import require
from feedline.core.notices import Notice, report
from feedline.core.spec import Spec
from feedline.core.transform import Transform
from feedline.text.padding_free import IGNORED
from feedline.text.pretrained import checked_name, is_local, share_cores, uses_its_pool, without_options
from feedline.text.strings import explaining_surrogates
from feedline.text.vocab import summary

Messages = list[dict[str, Any]]
Render = Callable[[Messages, bool], str]

_STAND_IN = "\ue000answer\ue001"
_MARKS_ANSWERS = re.compile(r"\{%[-+]?\s*generation\s*[-+]?%\}")
_USE_MARKS = "pass a template= that puts {% generation %} and {% endgeneration %} around them"


class _Answer(NamedTuple):
    """Characters of the rendered text. From `content_end` on, only whole tokens count."""

    start: int
    content_end: int
    end: int


def _load(name: str) -> Any:
    transformers = require("transformers", "chat", "text.ApplyChatTemplate")
    path = Path(name).expanduser()
    if is_local(name) and not path.exists():
        raise ValueError(f"there is no tokenizer at {path}; transformers' save_pretrained() writes one")
    if path.name == "tokenizer.json" and path.with_name("tokenizer_config.json").is_file():
        path = path.parent
    try:
        if path.is_file():
            return transformers.PreTrainedTokenizerFast(tokenizer_file=str(path))
        return transformers.AutoTokenizer.from_pretrained(str(path) if path.exists() else name, trust_remote_code=False)
    except Exception as error:
        raise ValueError(f"transformers cannot load a tokenizer from {name!r}: {error}") from error


def _plain(value: Any) -> Any:
    """Tables give every message the keys of all, with None for those that it lacks."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items() if item is not None}
    return [_plain(item) for item in value] if isinstance(value, list | tuple) else value


def _dicts(what: str, value: Any) -> Messages:
    found = _plain(json.loads(value) if isinstance(value, str) and value.lstrip().startswith("[") else value)
    if not isinstance(found, list) or not all(isinstance(item, dict) for item in found):
        raise TypeError(f"it needs {what} as a list of dicts, and got {found!r:.60}")
    return found


def _messages(value: Any) -> Messages:
    if not (messages := _dicts("messages", value)):
        raise ValueError("the conversation has no messages")
    for number, message in enumerate(messages):
        if "role" not in message or not message.keys() & {"content", "tool_calls"}:
            raise ValueError(f'message {number} has the keys {list(message)}, and needs "role" and "content"')
    return messages


def _shared_start(first: str, second: str) -> int:
    return len(os.path.commonprefix([first, second]))  # noqa: RUF071


def _appended(render: Render, messages: Messages, turn: int, text: str) -> _Answer | None:
    """What the turn adds to the prompt that a model would get, if later turns leave both as they are."""
    prompt = render(messages[:turn], True)
    answered = text if turn == len(messages) - 1 else render(messages[: turn + 1], False)
    fits = len(prompt) < len(answered) and answered.startswith(prompt) and text.startswith(answered)
    return _Answer(len(prompt), len(answered), len(answered)) if fits else None


def _replaced(render: Render, messages: Messages, turn: int, text: str) -> _Answer:
    """What changes if the turn says something else, and the mark that closes it.

    It is for templates that rewrite earlier turns, as by dropping their reasoning or moving the system prompt.
    """
    until = [*messages[:turn], {"role": "assistant", "content": _STAND_IN}]
    head, found, tail = render(until + messages[turn + 1 :], False).partition(_STAND_IN)
    if not found:
        raise ValueError(f"the template does not show message {turn}, so its answers cannot be found; {_USE_MARKS}")
    start = _shared_start(head, text)
    kept = _shared_start(tail[::-1], text[start:][::-1])
    closing = _shared_start(render(until, False).partition(_STAND_IN)[2], tail)
    return _Answer(start, len(text) - kept, max(len(text) - kept, len(text) - len(tail) + closing))


class ApplyChatTemplate(Transform, builtin=True):
    """Turns a conversation into the int64 columns `input_ids` and `labels`, with a tokenizer's chat template.

    It takes a column of messages, which are dicts with a `role` and a `content`, and optionally a second column with
    the tools. The ids are those of transformers' `apply_chat_template`. A label is its token's id, or -100 where the
    model should not learn. The labels are not shifted, since transformers' models do that.

    An answer is what the template puts in `{% generation %}`. In a template without that, it is what an assistant's
    turn adds after its header, up to and including the mark that ends the turn.

    Args:
        name_or_path: a folder that `save_pretrained` wrote, a `tokenizer.json`, or a model's name on the Hub.
        max_length: keeps at most this many tokens, from the start.
        train_on: "assistant" for every answer, "last" for the last one, or "all" for every token.
        template: a Jinja template to use instead of the tokenizer's own.
    """

    def __init__(
        self,
        name_or_path: str | os.PathLike[str],
        *,
        max_length: int | None = None,
        train_on: str = "assistant",
        template: str | None = None,
    ) -> None:
        name = checked_name(name_or_path)
        self.max_length = checks.optional_integer("max_length", max_length, 1)
        self.train_on = checks.choice("train_on", train_on, ("assistant", "last", "all"))
        if template is not None and "messages" not in checks.instance("template", template, str):
            raise ValueError(f"template must be the text of a Jinja template over `messages`, not {template!r:.60}")
        share_cores()
        self._tokenizer = _load(name)
        if not hasattr(self._tokenizer, "backend_tokenizer"):
            raise ValueError(f"{name} has no tokenizer.json, which tells where in a text each token is")
        if template is not None:
            self._tokenizer.chat_template = template
        if not self._tokenizer.chat_template:
            raise ValueError(f"{name} has no chat template; name an instruction-tuned model, or pass template=")
        self._encoder = without_options(self._tokenizer.backend_tokenizer)

    @property
    def own_threads(self) -> bool:
        return uses_its_pool()

    def default_columns(self, available: tuple[str, ...]) -> tuple[tuple[str, ...] | None, tuple[str, ...]]:
        return ("messages",) if "messages" in available else None, ("input_ids", "labels")

    def _rendered(self, value: Any, tools: Any = None) -> tuple[str, list[_Answer]]:
        messages, tools = _messages(value), None if tools is None else _dicts("tools", tools) or None
        template = self._tokenizer.get_chat_template(tools=tools)
        if _MARKS_ANSWERS.search(template):
            return self._marked(messages, tools, template)

        def render(turns: Messages, prompt: bool) -> str:
            return str(self._tokenizer.apply_chat_template(turns, tools, add_generation_prompt=prompt, tokenize=False))

        text, prompts = render(messages, False), "add_generation_prompt" in template
        turns = [turn for turn, message in enumerate(messages) if message["role"] == "assistant"]
        return text, [
            (_appended(render, messages, turn, text) if turn and prompts else None)
            or _replaced(render, messages, turn, text)
            for turn in {"assistant": turns, "last": turns[-1:], "all": []}[self.train_on]
        ]

    def _marked(self, messages: Messages, tools: Messages | None, template: str) -> tuple[str, list[_Answer]]:
        render = require("transformers.utils.chat_template_utils", "chat", self.label).render_jinja_template
        special = self._tokenizer.special_tokens_map
        (text,), (spans,) = render(
            [messages], tools=tools, chat_template=template, return_assistant_tokens_mask=True, **special
        )
        return text, [_Answer(start, end, end) for start, end in (spans[-1:] if self.train_on == "last" else spans)]

    def _labelled(self, encoding: Any, answers: list[_Answer]) -> tuple[Array, Array]:
        ids = np.array(encoding.ids[: self.max_length], np.int64)
        if self.train_on == "all":
            return ids, ids.copy()
        starts, ends = np.array(encoding.offsets[: self.max_length], np.int64).reshape(-1, 2).T
        learned = np.zeros(len(ids), bool)
        for answer in answers:
            learned |= (ends > answer.start) & ((starts < answer.content_end) | (ends <= answer.end))
        return ids, np.where(learned, ids, IGNORED)

    def _encoded(self, *columns: Column) -> list[tuple[Array, Array]]:
        if len(columns) not in (1, 2):
            raise TypeError(f"it takes a column of messages and perhaps one of tools, not {len(columns)} columns")
        texts, answers = zip(*map(self._rendered, *columns), strict=True)
        with explaining_surrogates(texts):
            encodings = self._encoder.encode_batch(list(texts), add_special_tokens=False)
        return list(map(self._labelled, encodings, answers))

    def compute(self, *values: Any) -> tuple[Array, Array]:
        ((ids, labels),) = self._encoded(*([value] for value in values))
        if (labels == IGNORED).all():
            cause = 'it has no message with the role "assistant"' + (" within max_length" if self.max_length else "")
            finding = f"the model learns nothing from this conversation, since {cause}"
            report(Notice("no answer", finding, "Filter such rows out, since a batch of them alone has the loss NaN"))
        return ids, labels

    def compute_chunk(self, *columns: Column) -> Any:
        ids, labels = map(list, zip(*self._encoded(*columns), strict=True))
        # Row by row, the warning can name its sample.
        return NotImplemented if any((row == IGNORED).all() for row in labels) else (ids, labels)

    def output_spec(self, *specs: Spec) -> tuple[Spec, ...]:
        return (Spec((None,), np.dtype(np.int64)),) * 2

    @functools.cached_property
    def _summary(self) -> str:
        return f"{summary(self._encoder.get_vocab())}, template {digest(repr(self._tokenizer.chat_template))}"

    def __repr__(self) -> str:
        """Names the vocabulary and the template, so that a checkpoint holds if they move, and not if they change."""
        return f"{self.label}({self._summary}, max_length={self.max_length}, train_on={self.train_on!r})"
