import numpy as np

from feedline import text
from tests.support.operator_cases import Case
from tests.support.signals import WORDS, write_jieba_files, write_tokenizer

LINES = [("The cats sat, on the mat.",), ("北京欢迎您 Ünïcode ﬁne",), ("",), ("[CLS] a\tb",)]
TOKENS = [(np.array(["the", "cats", "sat", "on"]),), (np.array(["北", "x"]),), (np.array(["mat"]),)]
CHATS = [([{"role": "user", "content": "the cat"}, {"role": "assistant", "content": line}],) for (line,) in LINES]
PACKED = [(np.array([[5, 6, n, 0]]), np.array([[1, 1, 2, 0]]), np.array([[0, 1, 0, 0]])) for n in range(3)]
VOCAB = text.Vocab.from_list(WORDS)
NOT_TEXT = (np.arange(3),), (r"got int64\[3\]", "column of text")
SPLIT_ALREADY = TOKENS[0], (r"needs one string, and got str\d*\[4\]", "before any tokenizer")
NOT_SPLIT = LINES[0], ("got one str", "add a tokenizer first")


def tokenize(folder):
    return text.Tokenize(write_tokenizer(folder), max_length=8)


def chat(folder):
    template = "{% for m in messages %}[CLS] {{ m.content }} [SEP]{% endfor %}"
    return text.ApplyChatTemplate(write_tokenizer(folder), template=template)


def jieba(folder):
    return text.JiebaTokenizer(*write_jieba_files(folder), with_offsets=True)


def sentence_piece(folder):
    (folder / "corpus").write_text("the cat sat on the mat\n")
    vocab = text.SentencePieceVocab.from_file([folder / "corpus"], 20, 1.0, text.SentencePieceModel.CHAR, {})
    return text.SentencePieceTokenizer(vocab, text.SPieceTokenizerOutType.INT)


SPLITTERS = [
    text.BasicTokenizer(True),
    text.BertTokenizer(VOCAB, lower_case=True),
    text.BertTokenizer(VOCAB, with_offsets=True),
    text.RegexTokenizer(r"\s+|\p{Han}", r"\p{Han}"),
    text.UnicodeCharTokenizer(True),
    text.UnicodeScriptTokenizer(),
    text.WhitespaceTokenizer(),
    jieba,
]
CASES = [
    *(Case(operator, LINES, *SPLIT_ALREADY, knows="shape") for operator in SPLITTERS),
    Case(tokenize, LINES, *SPLIT_ALREADY),
    Case(
        tokenize, [("the cat", "sat on the mat , the cat"), ("", "mats")], (1, 2), ("got int",), name="Tokenize pairs"
    ),
    Case(chat, CHATS, ("the cat",), ("list of dicts",)),
    Case(text.PaddingFree(), PACKED, (np.arange(3), np.arange(2), np.arange(3)), ("of pack",), knows=""),
    Case(sentence_piece, LINES, *SPLIT_ALREADY),
    Case(text.PythonTokenizer(str.split), LINES, *NOT_TEXT, knows=""),
    Case(text.CaseFold(), LINES + TOKENS, *NOT_TEXT, knows="shape"),
    Case(text.NormalizeUTF8(), LINES + TOKENS, *NOT_TEXT, knows="shape"),
    Case(text.RegexReplace(r"(\w)a", "$1o"), LINES + TOKENS, *NOT_TEXT, knows="shape"),
    Case(text.WordpieceTokenizer(VOCAB), TOKENS, *NOT_TEXT, knows="shape"),
    Case(text.Lookup(VOCAB, "[UNK]"), TOKENS, *NOT_TEXT),
    Case(text.Lookup(VOCAB), [("the",), ("cat",)], ("dog",), ("'dog' is not in", "pass unknown_token")),
    Case(text.ToVectors(text.Vectors(WORDS, np.eye(len(WORDS)))), TOKENS, *NOT_TEXT),
    Case(text.ToNumber("int8"), [("12",), (" -3.9",)], ("300",), ("300 is outside", "wider data_type")),
    Case(text.AddToken("[CLS]"), TOKENS, (np.arange(3),), (r"got int64\[3\]", "before Lookup"), knows="shape"),
    Case(text.Ngram([2, 3], ("_", 1)), TOKENS, *NOT_SPLIT, knows="shape"),
    Case(text.SlidingWindow(2), TOKENS, *NOT_SPLIT),
    Case(text.Truncate(2), TOKENS, *NOT_SPLIT),
    Case(text.TruncateSequencePair(5), [TOKENS[0] + row for row in TOKENS], LINES[0] * 2, NOT_SPLIT[1]),
]
