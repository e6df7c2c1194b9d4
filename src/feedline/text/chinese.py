"""Chinese word segmentation, by jieba's algorithms over model files in cppjieba's form."""

import functools
import itertools
import os
import re
import statistics
import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from feedline.core import checks
from feedline.core.docstrings import shared_args
from feedline.core.enums import member
from feedline.core.errors import require
from feedline.io.files import PathLike
from feedline.io.paths import existing_file
from feedline.io.text import numbered_lines
from feedline.text.arguments import TEXT
from feedline.text.modes import JiebaMode
from feedline.text.splitting import Located, Tokenizer, located
from feedline.text.strings import one_string

_STATES = "BEMS"
"""A character begins a word, ends one, is in its middle, or is a word of its own."""
_IMPOSSIBLE = -3.14e100
_CLAUSES = re.compile(r"[^ \t\n，。]+|.", re.DOTALL)
_RUNS = re.compile(r"([^\x00-\x7f]+)|[A-Za-z][A-Za-z0-9]*|[0-9][0-9.]*|.", re.DOTALL)


@functools.cache
def _jieba() -> Any:
    with warnings.catch_warnings():
        # It warns of its own escapes and imports, which no user can act on.
        warnings.simplefilter("ignore")
        return require("jieba", "text", "JiebaTokenizer")


def _entries(path: str, needs_count: bool) -> Iterator[tuple[str, int]]:
    for number, line in numbered_lines(path):
        word, count, *_ = [*line.split(), "", ""]
        if word and needs_count and not count.isdecimal():
            raise ValueError(f"{path}, line {number:,}, must hold a word and its count, not {line[:60]!r}")
        if word:
            yield word, int(count) if count.isdecimal() else 0


def _add(counts: dict[str, int], word: str, count: int) -> None:
    """jieba finds a word only by way of all its prefixes."""
    for end in range(1, len(word)):
        counts.setdefault(word[:end], 0)
    counts[word] = count


@functools.lru_cache(maxsize=4)
def _read_dictionary(path: str, modified: int) -> tuple[dict[str, int], int, int]:
    """The counts, their sum, and their median."""
    entries = list(_entries(path, needs_count=True))
    if not any(count for _, count in entries):
        raise ValueError(f"{path} holds no words")
    counts: dict[str, int] = {}
    for word, count in entries:
        _add(counts, word, count)
    return counts, sum(count for _, count in entries), statistics.median_high(count for _, count in entries)


@functools.lru_cache(maxsize=4)
def _read_model(path: str, modified: int) -> tuple[Any, ...]:
    """The logarithms of the start, transition and emission probabilities."""
    lines = [line.strip() for _, line in numbered_lines(path) if line.strip() and not line.startswith("#")]
    try:
        start, *moves = (dict(zip(_STATES, map(float, line.split()), strict=True)) for line in lines[:5])
        pairs = ((entry.rpartition(":") for entry in line.split(",")) for line in lines[5:])
        emissions = [{character: float(weight) for character, _, weight in line} for line in pairs]
        return start, dict(zip(_STATES, moves, strict=True)), dict(zip(_STATES, emissions, strict=True))
    except ValueError as error:
        raise ValueError(
            f"{path} is not a model like cppjieba's hmm_model.utf8, with 5 lines of 4 numbers and 4 of characters"
        ) from error


def _likeliest_states(text: str, start: Any, moves: Any, emissions: Any) -> str:
    """Viterbi's path. jieba's own breaks ties otherwise than MindSpore, wherever the model lacks a character."""
    scores = {state: start[state] + emissions[state].get(text[0], _IMPOSSIBLE) for state in _STATES}
    trail = []
    for character in text[1:]:
        best = {}
        for state in _STATES:
            emission = emissions[state].get(character, _IMPOSSIBLE)
            ways = ((scores[before] + moves[before][state] + emission, before) for before in _STATES)
            best[state] = max((_IMPOSSIBLE, "E"), *ways, key=lambda way: way[0])
        scores = {state: score for state, (score, _) in best.items()}
        trail.append(best)
    path = [max("ES", key=scores.__getitem__)]
    for best in reversed(trail):
        path.append(best[path[-1]][1])
    return "".join(reversed(path))


@shared_args(TEXT)
class JiebaTokenizer(Tokenizer, builtin=True):
    """Splits Chinese text into words.

    Args:
        hmm_path: the path of a hidden Markov model, such as cppjieba's `hmm_model.utf8`.
        mp_path: the path of a dictionary with a word and its count on each line, such as `jieba.dict.utf8`.
        mode: the `JiebaMode` that says whether the dictionary, the model or both find the words.
        with_offsets: shared; see help().
        words: further words for the dictionary, as `{word: count}`.
    """

    def __init__(
        self,
        hmm_path: PathLike,
        mp_path: PathLike,
        mode: JiebaMode = JiebaMode.MIX,
        with_offsets: bool = False,
        *,
        words: Mapping[str, int] | None = None,
    ) -> None:
        super().__init__(with_offsets)
        self.mode = member("mode", mode, JiebaMode)
        model, dictionary = existing_file("hmm_path", hmm_path), existing_file("mp_path", mp_path)
        _jieba()
        self._model = _read_model(model, os.stat(model).st_mtime_ns)
        counts, self._total, self._median = _read_dictionary(dictionary, os.stat(dictionary).st_mtime_ns)
        self._counts = dict(counts)
        self._words: dict[str, int] = {}
        self.add_dict(words or {})

    def add_word(self, word: str, freq: int | None = None) -> None:
        """Adds a word to the dictionary. Call it before `map`.

        Args:
            word: the text to treat as one word.
            freq: its count. A higher one makes the word more likely to be chosen. By default it is the dictionary's
                median.
        """
        if not checks.instance("word", word, str):
            raise ValueError("word must not be empty")
        self._words[word] = checks.optional_integer("freq", freq, 0) or 0
        _add(self._counts, word, freq or self._median)
        self._call = (self._call[0], {**self._call[1], "words": self._words})

    def add_dict(self, user_dict: PathLike | Mapping[str, int]) -> None:
        """Adds several words to the dictionary. Call it before `map`.

        Args:
            user_dict: `{word: count}`, or the path of a file with a word and optionally its count on each line.
        """
        is_table = isinstance(user_dict, Mapping)
        entries: Any = user_dict if is_table else dict(_entries(existing_file("user_dict", user_dict), False))
        for word, count in entries.items():
            self.add_word(word, count)

    def _by_dictionary(self, text: str) -> Iterator[str]:
        # Its own loader would log, and keep a cache file in the shared temporary folder.
        cutter = _jieba().Tokenizer()
        cutter.FREQ, cutter.total, cutter.initialized = self._counts, self._total, True
        route: dict[int, tuple[float, int]] = {}
        cutter.calc(text, cutter.get_DAG(text), route)
        start = 0
        while start < len(text):
            yield text[start : (start := route[start][1] + 1)]

    def _by_model(self, text: str) -> Iterator[str]:
        for run in _RUNS.finditer(text):
            states = _likeliest_states(run[1], *self._model) if run[1] else ""
            ends = [at for at, state in enumerate(states[:-1], 1) if state in "ES"]
            yield from (run[0][start:end] for start, end in itertools.pairwise([0, *ends, len(run[0])]))

    def _by_both(self, text: str) -> Iterator[str]:
        for unknown, run in itertools.groupby(self._by_dictionary(text), lambda word: len(word) == 1):
            words = list(run)
            yield from self._by_model("".join(words)) if unknown else words

    def tokens(self, value: Any) -> Sequence[str]:
        cut = {JiebaMode.MIX: self._by_both, JiebaMode.MP: self._by_dictionary, JiebaMode.HMM: self._by_model}
        return [word for clause in _CLAUSES.findall(one_string(value)) for word in cut[self.mode](clause)]

    def locate(self, value: Any) -> Sequence[Located]:
        ends = itertools.accumulate(map(len, self.tokens(value)), initial=0)
        return located(one_string(value), itertools.pairwise(ends))
