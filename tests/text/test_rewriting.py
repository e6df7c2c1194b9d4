import numpy as np
import pytest

from feedline import text

AB = np.array(["a", "b"])


@pytest.mark.parametrize(
    ("operator", "value", "expected"),
    [
        (text.CaseFold(), "Straße ﬁ² ΑΣ\u00ad", "strasse fi2 ασ"),
        (text.NormalizeUTF8(), ["ﬁ", "e\u0301"], ["fi", "é"]),
        (text.NormalizeUTF8(text.NormalizeForm.NFD), "ﬁé", "ﬁe\u0301"),
        (text.RegexReplace(r"(?<x>\p{L})(\d)", r"$2\$\\${x}"), "é1 b2", "1$\\é 2$\\b"),
        (text.RegexReplace("a", "", replace_all=False), "banana", "bnana"),
        (text.AddToken("<s>"), AB, ["<s>", "a", "b"]),
        (text.AddToken("<s>", begin=False), AB[:, None], [["a", "<s>"], ["b", "<s>"]]),
        (text.Ngram([3, 1], ("_", 2), ("-", 1)), AB, ["_ _ a", "_ a b", "a b -", "a", "b"]),
        (text.Ngram(3), AB, [""]),
        (text.SlidingWindow(2), [1, 2, 3], [[1, 2], [2, 3]]),
        (text.Truncate(1), [[1, 2], [3, 4]], [[1], [3]]),
        (text.ToNumber("int64"), ["9007199254740993", "-1.9", "1e3"], [2**53 + 1, -1, 1000]),
        (text.ToNumber("float16"), [" 1.5", "-inf"], [1.5, -np.inf]),
    ],
)
def test_it_gives_the_documented_result(operator, value, expected):
    assert np.asarray(operator(value)).tolist() == expected


def test_a_pair_is_cut_as_berts_own_loop_cuts_it():
    for limit, a, b in np.ndindex(9, 7, 7):
        sizes = [a, b]
        while sum(sizes) > limit:
            sizes[sizes[0] <= sizes[1]] -= 1
        assert [len(part) for part in text.TruncateSequencePair(limit)(np.arange(a), np.arange(b))] == sizes


@pytest.mark.parametrize(
    ("kind", "value"),
    [("int32", "12abc"), ("int32", "nan"), ("uint8", "-1"), ("float16", "1e9"), ("float64", "1e999"), ("float32", "")],
)
def test_text_that_is_no_number_of_the_type_is_refused(kind, value):
    with pytest.raises(ValueError, match="not a number|outside the range"):
        text.ToNumber(kind)(value)


def test_bad_patterns_are_refused_at_once():
    with pytest.raises(ValueError, match="delim_pattern is not a regular expression"):
        text.RegexTokenizer("(")
    with pytest.raises(ValueError, match=r"names the group \$2"):
        text.RegexReplace("(a)", "$2")


def test_the_old_module_name_has_the_same_operators():
    assert text.transforms.Lookup is text.Lookup
