import numpy as np
import pytest

import feedline as fl
from feedline.testing import check

pytestmark = pytest.mark.filterwarnings("ignore::feedline.FeedlineWarning")


def with_bad_rows(every, rows=2000):
    return fl.NumpySlicesDataset({"t": ["x" if n % every == 0 else "1" for n in range(rows)]}, shuffle=False).map(int)


def test_max_errors_may_be_a_share_or_none():
    assert len(list(with_bad_rows(10).loader(on_error="skip", max_errors=0.11))) == 1800
    assert len(list(with_bad_rows(2).loader(on_error="skip", max_errors=None))) == 1000
    loader = with_bad_rows(10).loader(on_error="skip", max_errors=0.07)
    with pytest.raises(fl.DataError, match="more than max_errors=0.07"):
        list(loader)
    assert len(loader.errors) == 7
    with pytest.raises(ValueError, match="share from 0 to below 1"):
        with_bad_rows(2).loader(max_errors=1.5)


def test_flat_map_takes_plain_iterables():
    texts = fl.NumpySlicesDataset({"t": ["", "a b", "c"]}, shuffle=False)
    assert list(texts.flat_map(str.split)) == [("a",), ("b",), ("c",)]
    words = texts.flat_map(lambda text: ({"word": word, "n": n} for n, word in enumerate(text.split())))
    assert words.get_col_names() == ["word", "n"] and list(words) == [("a", 0), ("b", 1), ("c", 0)]
    assert list(texts.flat_map(lambda text: enumerate(text.split()), output_columns=["n", "w"]))[1] == (1, "b")
    check(texts.flat_map(lambda text: np.random.random((2, 3))), workers=())
    with pytest.raises(fl.DataError, match="2 values for the columns .'t'.; pass output_columns"):
        list(texts.flat_map(lambda text: enumerate(text.split())))
    with pytest.raises(TypeError, match="iterable of rows"):
        texts.flat_map(str.upper)


def test_half_a_surrogate_pair_is_named(tmp_path):
    from tokenizers import Tokenizer, models

    Tokenizer(models.WordLevel({"?": 0}, "?")).save(str(tmp_path / "tokenizer.json"))
    with pytest.raises(ValueError, match=r"character 1 of the text is '.ud83d', half of a surrogate pair"):
        fl.text.Tokenize(tmp_path)("a\ud83d b")


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-32-le"])
def test_a_vocabulary_is_never_read_as_words_full_of_nuls(tmp_path, encoding):
    (tmp_path / "v.txt").write_text("cat\ndog\n", encoding)
    with pytest.raises(ValueError, match="without a byte-order mark"):
        fl.text.Vocab.from_file(tmp_path / "v.txt")


def test_array_operators_take_text_that_is_held_as_objects():
    tokens = fl.text.WhitespaceTokenizer()("a " * 99 + "y" * 100_000)
    assert tokens.dtype == object
    assert fl.transforms.PadEnd([101], "<pad>")(tokens).tolist() == [*tokens, "<pad>"]
    assert fl.text.AddToken("<s>")(tokens).tolist() == ["<s>", *tokens]
