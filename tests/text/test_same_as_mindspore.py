import json

import numpy as np
import pytest

from feedline import text
from tests.support.mindspore_calls import on_both

pytestmark = pytest.mark.peer

BERT = "Vocab.from_file(folder + '/bert_uncased_vocab.txt')"
JIEBA = "JiebaTokenizer(folder + '/jieba/hmm_model.utf8', folder + '/jieba/dict.txt.small', {})"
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
    *(
        f"SentencePieceTokenizer(folder + '/sentencepiece_en.model', SPieceTokenizerOutType.{kind})"
        for kind in ("INT", "STRING")
    ),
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
    f"[(t := {JIEBA.format('JiebaMode.MP')}).add_dict(folder + '/jieba/inputs/user_dict.txt'),"
    " t.add_word('江大桥', 20000), t(' '.join(lines))]",
    # MindSpore gives more offsets than tokens once a word fails after its first piece, so these lines have none.
    f"list(map(BertTokenizer({BERT}, lower_case=True, preserve_unused_token=False, with_offsets=True), lines[:120]))",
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
    "Vocab.from_file(folder + '/ms/vocab_list.txt', ',', 5, ['<p>'], False).vocab()",
    "Vocab.from_list(['b', 'a'], ['<p>']).vocab()",
    f"Vocab.from_dataset({WORDS}, 'text', (2, 30), 100, ['<p>']).vocab()",
    f"[{BERT}.tokens_to_ids(t) for t in ('the', ['the'], ['the', 'no such'])]",
    f"[{BERT}.ids_to_tokens(i) for i in (5, [5], [5, 99999])]",
]


@pytest.fixture(scope="module")
def results(shared_data, peer_python, tmp_path_factory):
    work, formats = tmp_path_factory.mktemp("peer"), shared_data / "formats"
    folder, book = formats / "vocab", formats / "text/botchan_head.txt"
    files = [book, *sorted(folder.glob("ms_tokenizer_inputs/*")), *sorted(folder.glob("jieba/inputs/?.txt"))]
    lines = [line for file in files for line in file.read_text("utf-8-sig").splitlines() if line.strip()]
    for task in ("tnews", "iflytek"):
        records = (formats / "clue/fewclue" / task / "train.json").read_text("utf-8").splitlines()
        lines += [json.loads(record)["sentence"] for record in records]
    (work / "vectors").write_text("2 2\nthe 1 2\nof 3.5 -4\n")
    values = {"folder": str(folder), "book": str(book), "vectors": str(work / "vectors"), "lines": lines}
    values["tokens"] = np.array(" ".join(lines).split()[:300])
    values["numbers"] = np.array((folder / "ms_tokenizer_inputs/to_number.txt").read_text().splitlines()[:-1])
    return on_both(peer_python("mindspore"), work, "text", EXPRESSIONS, values)


def plain(value):
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist() if value.dtype.kind == "U" else (value.dtype, value.tolist())
    return value


@pytest.mark.parametrize("expression", EXPRESSIONS)
def test_it_equals_mindspore(results, expression):
    ours, theirs = results(expression)
    assert plain(ours) == plain(theirs)
