import json

import numpy as np
import pytest

from feedline import text
from tests.support.peers import RECORDED, exactly, on_both
from tests.support.signals import WORDS as SOME_WORDS
from tests.support.signals import write_jieba_files

BERT = "Vocab.from_file(bert)"
JIEBA = "JiebaTokenizer(hmm, dictionary, {})"
WORDS = "ds.TextFileDataset(book, shuffle=False).skip(1).map(WhitespaceTokenizer())"

ON_EVERY_LINE = [
    "BasicTokenizer(with_offsets=True)",
    "BasicTokenizer()",
    "BasicTokenizer(True, True, preserve_unused_token=False, with_offsets=True)",
    "BasicTokenizer(normalization_form=NormalizeForm.NFKD)",
    f"BertTokenizer({BERT})",
    f"BertTokenizer({BERT}, lower_case=True, preserve_unused_token=False)",
    f"BertTokenizer({BERT}, max_bytes_per_token=6, unknown_token='')",
    "CaseFold()",
    *(f"NormalizeUTF8(NormalizeForm.{form.name})" for form in text.NormalizeForm),
    r"RegexReplace(r'(\p{Lu})(\w+)', r'$2\$$1')",
    r"RegexReplace(r'\s+|\p{Han}', '_', False)",
    r"RegexTokenizer(r'\p{Han}|\p{P}|\s+', r'\p{Han}', True)",
    *(f"SentencePieceTokenizer(pieces, SPieceTokenizerOutType.{kind})" for kind in ("INT", "STRING")),
    "UnicodeCharTokenizer(True)",
    "UnicodeScriptTokenizer(False, True)",
    "UnicodeScriptTokenizer(True)",
    "WhitespaceTokenizer(True)",
    "WhitespaceTokenizer()",
]
EXPRESSIONS = [
    # MindSpore loads the dictionary anew for each call.
    *(JIEBA.format(f"JiebaMode.{mode.name}, True") + "(' '.join(lines))" for mode in text.JiebaMode),
    *(f"list(map({operator}, lines))" for operator in ON_EVERY_LINE),
    f"[(t := {JIEBA.format('JiebaMode.MP')}).add_dict(user_words), t.add_word('江大桥', 20000), t(' '.join(lines))]",
    # MindSpore gives more offsets than tokens once a word fails after its first piece, so these lines have none.
    f"list(map(BertTokenizer({BERT}, lower_case=True, preserve_unused_token=False, with_offsets=True), simple))",
    f"WordpieceTokenizer({BERT})(tokens)",
    f"WordpieceTokenizer({BERT}, with_offsets=True)(['unaffable', '北京', '😀'])",
    f"Lookup({BERT}, '[UNK]')(tokens)",
    f"Lookup({BERT}, None, types.int64)('the')",
    "AddToken('[CLS]')(tokens)",
    "AddToken('[SEP]', False)(tokens[:6].reshape(2, 3))",
    "Ngram([3, 1, 2], ('_', 2), ('-', 1), '+')(tokens)",
    "Ngram([3, 1])(tokens[:2])",
    "SlidingWindow(3)(tokens)",
    "Truncate(5)(tokens)",
    "[TruncateSequencePair(n)(tokens[:a], tokens[:b]) for n in (4, 5, 9) for a in (1, 3, 6) for b in (1, 3, 6)]",
    "ToNumber(types.int64)(numbers)",
    "ToNumber(types.float32)(numbers)",
    "ToVectors(Vectors.from_file(vectors), [9.0, 8.0])(tokens)",
    "ToVectors(Vectors.from_file(vectors, 1))('the')",
    "ToVectors(GloVe.from_file(glove), lower_case_backup=True)(['of', 'The', 'no such'])",
    "ToVectors(FastText.from_file(vectors, 2), [9.0, 8.0])(tokens)",
    "[to_bytes(tokens), to_str(to_bytes(tokens[:6].reshape(2, 3))), to_str(to_bytes(np.array('北京'), 'gbk'), 'gbk')]",
    # The other two algorithms train other vocabularies in the older SentencePiece that MindSpore is built with.
    *(
        f"list(map(SentencePieceTokenizer(SentencePieceVocab.from_file([book], 40, 0.9995, SentencePieceModel.{kind},"
        " {}), SPieceTokenizerOutType.INT), lines))"
        for kind in ("CHAR", "WORD")
    ),
    "Vocab.from_file(word_list, ',', 5, ['<p>'], False).vocab()",
    "Vocab.from_list(['b', 'a'], ['<p>']).vocab()",
    f"Vocab.from_dataset({WORDS}, 'text', (2, 30), 100, ['<p>']).vocab()",
    f"[{BERT}.tokens_to_ids(t) for t in ('the', ['the'], ['the', 'no such'])]",
    f"[{BERT}.ids_to_tokens(i) for i in (5, [5], [5, 99999])]",
]

SIMPLE = [
    "A short title",
    "The cat sat on the mat, and the cats sat on the mats.",
    "the dog of the house saw the cat; a dog and a cat are not of one mind!",
    "Nobody who keeps hens by the river will tell you how many eggs they lay in June.",
    "She paid $12.50 (or was it 13?) for three maps\tand a   lamp.",
    "We walked home, and then we walked back, because the key was still in the door.",
]
ODD = [
    "北京欢迎您，江大桥在南边。 Hello世界123",
    "Crème brûlée, naïve café and Ångström; STRASSE Straße",
    "ﬁne Ｆｕｌｌ ① ㎏ e\u0301 ẛ̣ ½",
    "[CLS] the cat [SEP] [unused1] [MASK] unaffable",
    "Привет мир こんにちは カタカナ 한국어 ελληνικά 😀😃",
    "no\u00a0break\u3000wide zero\u200bwidth catsup mats",
]


def made_inputs(work):
    pieces = [*SOME_WORDS, "un", "##aff", "##able", "and", "of", "cafe", "dog", "[MASK]", "##京"]
    pieces += [start + letter for start in ("", "##") for letter in "abcdefghijklmnopqrtuvwxyz0123456789"]
    texts = {
        "book": "\n".join(SIMPLE),
        "bert": "\n".join(pieces),
        "user_words": "欢迎您 500\n南边\n",
        "word_list": "".join(f"{word},{len(word)}\n" for word in ("one", "two", "three", "four", "five", "six")),
    }
    for name, content in texts.items():
        (work / name).write_text(content, "utf-8")
    hmm, dictionary = write_jieba_files(work)
    paths = {name: work / name for name in texts} | {"hmm": hmm, "dictionary": dictionary}
    return paths | {"pieces": RECORDED / "pieces.model"}, SIMPLE + ODD, SIMPLE, ["-121", "0", "7", "2147483648"]


def real_inputs(formats):
    folder, book = formats / "vocab", formats / "text/botchan_head.txt"
    files = [book, *sorted(folder.glob("ms_tokenizer_inputs/*")), *sorted(folder.glob("jieba/inputs/?.txt"))]
    lines = [line for file in files for line in file.read_text("utf-8-sig").splitlines() if line.strip()]
    for task in ("tnews", "iflytek"):
        records = (formats / "clue/fewclue" / task / "train.json").read_text("utf-8").splitlines()
        lines += [json.loads(record)["sentence"] for record in records]
    names = {"bert": "bert_uncased_vocab.txt", "hmm": "jieba/hmm_model.utf8", "dictionary": "jieba/dict.txt.small"}
    names |= {"pieces": "sentencepiece_en.model", "user_words": "jieba/inputs/user_dict.txt"}
    paths = {name: folder / file for name, file in (names | {"word_list": "ms/vocab_list.txt"}).items()}
    numbers = (folder / "ms_tokenizer_inputs/to_number.txt").read_text().splitlines()[:-1]
    return paths | {"book": book}, lines, lines[:120], numbers


@pytest.fixture(scope="module")
def results(real_files, live_peer, tmp_path_factory):
    work = tmp_path_factory.mktemp("peer")
    paths, lines, simple, numbers = real_inputs(real_files / "formats") if real_files else made_inputs(work)
    paths |= {"vectors": work / "words.vec", "glove": work / "glove.6B.2d.txt"}
    paths["vectors"].write_text("2 2\nthe 1 2\nof 3.5 -4\n")
    paths["glove"].write_text("the 1 2\nof 3.5 -4\n")
    values = {name: str(path) for name, path in paths.items()} | {"lines": lines, "simple": simple}
    values |= {"tokens": np.array(" ".join(lines).split()[:300]), "numbers": np.array(numbers)}
    setup = """if True:
        import {ds} as ds, {root} as root
        from {ds}.text import *
        from {ds}.text.utils import *
        types = root if root is not ds else np
    """
    forms = dict.fromkeys(EXPRESSIONS, exactly)
    return on_both(live_peer("mindspore"), None if real_files else "text", setup, forms, values)


@pytest.mark.parametrize("expression", EXPRESSIONS)
def test_it_equals_mindspore(results, expression):
    ours, theirs = results(expression)
    assert ours == theirs
