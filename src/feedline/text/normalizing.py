"""Operators from text to text. Each takes one string or an array of them."""

import re
import unicodedata
from typing import Any

from feedline.core import checks
from feedline.core.enums import member
from feedline.core.spec import Spec
from feedline.core.transform import Transform
from feedline.text.modes import NormalizeForm
from feedline.text.patterns import Memo, checked_pattern, compiled
from feedline.text.strings import each_string


def normalized(text: str, form: NormalizeForm) -> str:
    name: Any = form.name
    return text if form is NormalizeForm.NONE else unicodedata.normalize(name, text)


def _fold_character(code: int) -> str:
    before, after = None, chr(code)
    while after != before:
        folded = unicodedata.normalize("NFKC", after.casefold())
        before, after = after, compiled(r"\p{Default_Ignorable_Code_Point}").sub("", folded)
    return after


_FOLDED = Memo(_fold_character)


def case_folded(text: str) -> str:
    return text.lower() if text.isascii() else unicodedata.normalize("NFC", text.translate(_FOLDED))


class _Rewrite(Transform, builtin=True):
    def rewrite(self, text: str) -> str:
        raise NotImplementedError

    def compute(self, value: Any) -> Any:
        return each_string(self.rewrite, value)

    def output_spec(self, spec: Spec) -> Spec:
        return Spec(spec.shape)


class CaseFold(_Rewrite, builtin=True):
    """Removes case and compatibility forms, by Unicode's NFKC_Casefold: "Straße²" becomes "strasse2"."""

    def __init__(self) -> None:
        pass

    def rewrite(self, text: str) -> str:
        return case_folded(text)


class NormalizeUTF8(_Rewrite, builtin=True):
    """Brings text to a Unicode normalization form.

    Args:
        normalize_form: the `NormalizeForm` to bring the text to.
    """

    def __init__(self, normalize_form: NormalizeForm = NormalizeForm.NFKC) -> None:
        self.form = member("normalize_form", normalize_form, NormalizeForm)

    def rewrite(self, text: str) -> str:
        return normalized(text, self.form)


_REPLACEMENT_PART = re.compile(r"\$(\d)|\$\{(\w+)\}|\\u([0-9a-fA-F]{4})|\\U([0-9a-fA-F]{8})|\\?(.)", re.DOTALL)


class RegexReplace(_Rewrite, builtin=True):
    r"""Replaces the matches of a regular expression.

    Args:
        pattern: the regular expression to look for. It may use Unicode properties, such as `\p{Han}`.
        replace: the new text, in ICU's syntax. `$1` and `${name}` stand for groups, and a backslash keeps the next
            character.
        replace_all: True replaces every match, and False only the first.
    """

    def __init__(self, pattern: str, replace: str, replace_all: bool = True) -> None:
        self.pattern = checked_pattern("pattern", pattern)
        self.template = _REPLACEMENT_PART.sub(self._translate, checks.instance("replace", replace, str))
        self.count = 0 if checks.boolean("replace_all", replace_all) else 1

    def _translate(self, part: re.Match[str]) -> str:
        number, name, short, long, plain = part.groups()
        if not (number or name):
            return str(plain or chr(int(short or long, 16))).replace("\\", "\\\\")
        if int(number) > self.pattern.groups if number else name not in self.pattern.groupindex:
            raise ValueError(f"replace names the group {part[0]}, which pattern does not have")
        return rf"\g<{number or name}>"

    def rewrite(self, text: str) -> str:
        return str(self.pattern.sub(self.template, text, self.count, concurrent=False))
