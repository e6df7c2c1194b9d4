import json
import shutil
import unicodedata

import numpy as np
import pytest
import sentencepiece

import feedline as fl
from feedline import text
from tests.support.signals import WORDS, write_jieba_files, write_tokenizer

MIXED = "Héllo,  Wörld's [CLS] 北京\t1.5"


@pytest.fixture(scope="module")
def lines(shared_data):
    book = (shared_data / "formats/text/botchan_head.txt").read_text("utf-8-sig").splitlines()
    records = (shared_data / "formats/clue/fewclue/tnews/train.json").read_text("utf-8").splitlines()
    return [line for line in book if line.strip()] + [json.loads(record)["sentence"] for record in records]


@pytest.fixture(scope="module")
def vocab(shared_data):
    return text.Vocab.from_file(shared_data / "formats/vocab/bert_uncased_vocab.txt")


def mapped(operations, lines):
    return [row.tolist() for (row,) in fl.NumpySlicesDataset({"text": lines}, shuffle=False).map(operations)]


def test_bert_ids_are_those_of_transformers(vocab, lines, tmp_path):
    reference = pytest.importorskip("transformers").BertTokenizer(vocab.vocab())
    reference.save_pretrained(tmp_path)
    assert mapped(text.Tokenize(tmp_path), lines) == reference(lines)["input_ids"]
    assert (
        mapped(text.Tokenize(tmp_path, max_length=9), lines)
        == reference(lines, truncation=True, max_length=9)["input_ids"]
    )
    pair = reference(lines[0], lines[1], truncation=True, max_length=16)
    ids, types = text.Tokenize(tmp_path, max_length=16)(lines[0], lines[1])
    assert (ids.tolist(), types.tolist()) == (pair["input_ids"], pair["token_type_ids"])
    # BertTokenizer also folds full-width forms, as MindSpore's does.
    folded = [unicodedata.normalize("NFKC", line) for line in lines]
    steps = [text.BertTokenizer(vocab, lower_case=True), text.Lookup(vocab)]
    assert mapped(steps, lines) == reference(folded, add_special_tokens=False)["input_ids"]


def test_a_checkpoint_follows_the_vocabulary_and_not_its_path(tmp_path):
    def loader(path):
        return fl.NumpySlicesDataset({"text": ["the cat"] * 3}).map(text.Tokenize(path)).loader(seed=0)

    state = loader(write_tokenizer(tmp_path)).state_dict()
    loader(shutil.copy(tmp_path / "tokenizer.json", tmp_path / "moved.json")).load_state_dict(state)
    with pytest.raises(ValueError, match="Tokenize"):
        loader(write_tokenizer(tmp_path, [*WORDS, "dog"])).load_state_dict(state)


def test_a_missing_or_wrong_tokenizer_file_is_named(tmp_path):
    with pytest.raises(ValueError, match="no tokenizer at .*tokenizer.json"):
        text.Tokenize(tmp_path)
    (tmp_path / "vocab.txt").write_text("the\ncat\n")
    with pytest.raises(ValueError, match="vocab.txt is not a tokenizer.json"):
        text.Tokenize(tmp_path / "vocab.txt")
    with pytest.raises(ValueError, match="max_length must be above 2"):
        text.Tokenize(write_tokenizer(tmp_path), max_length=2)


@pytest.mark.parametrize(
    ("tokenizer", "expected"),
    [
        (text.WhitespaceTokenizer(), "Héllo,|Wörld's|[CLS]|北京|1.5"),
        (text.UnicodeScriptTokenizer(), "Héllo|,|Wörld|'|s|[|CLS|]|北京|1.5"),
        (text.RegexTokenizer(r"\s+|\p{Han}|'", r"\p{Han}"), "Héllo,|Wörld|s|[CLS]|北|京|1.5"),
        (text.BasicTokenizer(), "Héllo|,|Wörld|'|s|[CLS]|北|京|1|.|5"),
        (text.BasicTokenizer(True), "hello|,|world|'|s|[CLS]|北|京|1|.|5"),
        (
            text.BasicTokenizer(True, True, preserve_unused_token=False),
            "hello|,|  |world|'|s| |[|cls|]| |北|京| |1|.|5",
        ),
        (text.PythonTokenizer(lambda line: line.split(",")), "Héllo|  Wörld's [CLS] 北京\t1.5"),
    ],
)
def test_mixed_text_is_split_as_documented(tokenizer, expected):
    assert "|".join(tokenizer(MIXED)) == expected
    assert "|".join(tokenizer(MIXED.encode())) == expected


def test_offsets_lead_back_to_the_bytes_of_each_token(vocab, lines, tmp_path):
    makers = [text.WhitespaceTokenizer, text.UnicodeCharTokenizer, text.UnicodeScriptTokenizer, text.BasicTokenizer]
    makers.append(lambda **options: text.RegexTokenizer(r"\W", r"\p{P}", **options))
    makers.append(lambda **options: text.JiebaTokenizer(*write_jieba_files(tmp_path), **options))
    makers.append(lambda **options: text.BertTokenizer(vocab, unknown_token="", **options))
    for make in makers:
        with_offsets, without = make(with_offsets=True), make()
        for line in [MIXED, *lines[::4]]:
            tokens, starts, ends = with_offsets(line)
            found = [line.encode()[start:end].decode() for start, end in zip(starts, ends, strict=True)]
            assert found == [token.removeprefix("##") for token in tokens]
            assert np.array_equal(tokens, without(line))


def test_jieba_finds_dictionary_words_new_words_and_added_words(shared_data):
    folder = shared_data / "formats/vocab/jieba"

    def tokenizer(mode):
        return text.JiebaTokenizer(folder / "hmm_model.utf8", folder / "dict.txt.small", mode)

    # What MindSpore 2.10 gives.
    line = "我用MindSpore2.0训练3.14模型，男默女泪"
    assert "|".join(tokenizer(text.JiebaMode.MIX)(line)) == "我用|MindSpore2|.|0|训练|3.14|模型|，|男默|女泪"
    plain = tokenizer(text.JiebaMode.MP)
    before = repr(plain)
    assert "|".join(plain("训练男默女泪")) == "训练|男|默|女|泪"
    plain.add_dict(folder / "inputs/user_dict.txt")
    assert "|".join(plain("训练男默女泪")) == "训练|男默女泪"
    assert repr(plain) != before == repr(tokenizer(text.JiebaMode.MP))


def test_sentence_piece_gives_the_librarys_pieces_and_ids(shared_data, lines):
    path = str(shared_data / "formats/vocab/sentencepiece_en.model")
    reference = sentencepiece.SentencePieceProcessor(path)
    for kind, out_type in [(int, text.SPieceTokenizerOutType.INT), (str, text.SPieceTokenizerOutType.STRING)]:
        assert mapped(text.SentencePieceTokenizer(path, out_type), lines) == reference.encode(lines, out_type=kind)


def test_a_sentence_piece_model_is_trained_saved_and_loaded(lines, tmp_path):
    dataset = fl.NumpySlicesDataset({"text": lines}, shuffle=False)
    vocab = text.SentencePieceVocab.from_dataset(dataset, ["text"], 500, 1.0, text.SentencePieceModel.BPE, {})
    text.SentencePieceVocab.save_model(vocab, tmp_path, "m.model")
    pieces = text.SentencePieceTokenizer(vocab, text.SPieceTokenizerOutType.STRING)("the school")
    saved = sentencepiece.SentencePieceProcessor(str(tmp_path / "m.model"))
    assert (saved.vocab_size(), saved.encode("the school", out_type=str)) == (500, pieces.tolist())
    assert pieces[0] == "▁the"
    with pytest.raises(ValueError, match="could not train"):
        text.SentencePieceVocab.from_dataset(dataset, ["text"], 10**5, 1.0, text.SentencePieceModel.UNIGRAM, {})
    with pytest.raises(TypeError, match="column 'n' does not hold text"):
        text.SentencePieceVocab.from_dataset(fl.NumpySlicesDataset({"n": [1]}), ["n"], 9, 1.0, "char", {})
    (tmp_path / "empty").touch()
    with pytest.raises(ValueError, match="empty is not a trained SentencePiece model"):
        text.SentencePieceTokenizer(tmp_path / "empty", text.SPieceTokenizerOutType.INT)


@pytest.mark.parametrize(("parallelism", "threads"), [("true", 3), ("false", 16)])
def test_few_threads_feed_a_tokenizer_that_has_its_own(tmp_path, monkeypatch, parallelism, threads):
    monkeypatch.setenv("TOKENIZERS_PARALLELISM", parallelism)
    monkeypatch.setattr("feedline.core.config.available_cores", lambda: 16)
    (tmp_path / "a.txt").write_text("the cat sat\n" * 9)
    lines = fl.TextFileDataset(tmp_path / "a.txt", shuffle=False)
    loader = lines.map(text.Tokenize(write_tokenizer(tmp_path))).pack(4, "text").loader()
    list(loader)
    assert f" {threads} threads" in str(loader.stats())
