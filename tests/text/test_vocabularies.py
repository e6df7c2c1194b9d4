import numpy as np
import pytest

import feedline as fl
from feedline import text

SAVED_AS = [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")]


@pytest.mark.parametrize(("encoding", "newline"), SAVED_AS)
def test_files_are_read_however_they_were_saved(tmp_path, encoding, newline):
    (tmp_path / "vocab").write_text("née,5\n\u2028,4\nb \n\n  \n", encoding, newline=newline)
    vocab = text.Vocab.from_file(tmp_path / "vocab", ",", special_tokens=["<p>"], special_first=False)
    assert vocab.vocab() == {"née": 0, "\u2028": 1, "b": 2, "<p>": 3}
    (tmp_path / "vectors").write_text("3 2\nnée 1 2 \n. . 3 4\nnée 5 6\n", encoding, newline=newline)
    vectors = text.ToVectors(text.Vectors.from_file(tmp_path / "vectors"), [9, 9], lower_case_backup=True)
    assert vectors(["NÉE", ". .", "x"]).tolist() == [[1, 2], [3, 4], [9, 9]]


@pytest.mark.parametrize(
    ("read", "content", "message"),
    [
        (text.Vocab.from_file, b"a\nb\na\n", "line 3, repeats the token 'a' of line 1"),
        (text.Vocab.from_file, b"a\nn\xe9e\n", "line 2, is not UTF-8"),
        (text.Vocab.from_file, b"", "holds no tokens"),
        (text.Vectors.from_file, b"a 1 2\nb 1\n", "line 2, has 1 numbers after its token, not 2"),
        (text.Vectors.from_file, b"a 1 2\nb 1 2 3\n", "line 2, has 3 numbers"),
        (text.FastText.from_file, b"\xba\x16\x4f\x2f\x0c\0\0\0", "is a model or an archive"),
        (text.FastText.from_file, b"\x1f\x8b\x08\0", "is a model or an archive"),
        (text.GloVe.from_file, b"PK\3\4\x14\0", "is a model or an archive"),
        (text.Vectors.from_file, b"a 1 2\nb 1 x\n", "line 2: could not convert"),
        (lambda path: text.JiebaTokenizer(path, path), b"a 1\n", "is not a model"),
    ],
)
def test_a_bad_file_is_named_with_the_place(tmp_path, read, content, message):
    (tmp_path / "list.txt").write_bytes(content)
    with pytest.raises(ValueError, match=f"list.txt,? {message}"):
        read(tmp_path / "list.txt")


def test_a_dataset_gives_its_most_frequent_tokens_first():
    words = fl.NumpySlicesDataset({"text": ["d c b <p>", "c a b", "c e"]}).map(text.WhitespaceTokenizer())
    assert list(text.Vocab.from_dataset(words, special_tokens=["<p>"]).vocab()) == ["<p>", "c", "b", "a", "d", "e"]
    assert list(text.Vocab.from_dataset(words, "text", (None, 2), 2).vocab()) == ["b", "<p>"]
    with pytest.raises(ValueError, match="endless"):
        text.Vocab.from_dataset(words.repeat())


def test_tokens_and_ids_translate_both_ways():
    vocab = text.Vocab.from_dict({"a": 7, "b": 300})
    assert (vocab.tokens_to_ids("a"), vocab.tokens_to_ids(np.array(["b", "x"]))) == (7, [300, -1])
    assert (vocab.ids_to_tokens(7), vocab.ids_to_tokens([300, 1])) == ("a", ["b", ""])
    assert text.Lookup(vocab, "a")([["b", "x"]]).tolist() == [[300, 7]]
    assert repr(vocab) != repr(text.Vocab.from_dict({"a": 7, "b": 301}))
    with pytest.raises(ValueError, match="highest id, 300"):
        text.Lookup(vocab, data_type="uint8")
    with pytest.raises(ValueError, match="'a' is given twice"):
        text.Vocab.from_list(["a"], ["a"])
