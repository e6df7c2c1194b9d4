import json
import pickle
import struct

import numpy as np
import pytest
from typer.testing import CliRunner

import feedline as fl
from feedline.cli.app import app
from feedline.testing import check
from tests.support.signals import write_tokenizer

TOKENS = np.random.default_rng(0).integers(0, 50_000, 1003)
# What Megatron-Core 0.16.1's IndexedDatasetBuilder writes for the documents [1, 2, 3], [] and [4, 5] in uint16.
INDEX = (
    b"MMIDIDX\0\0"
    + struct.pack("<QBQQ", 1, 8, 3, 4)
    + struct.pack("<3i", 3, 0, 2)
    + struct.pack("<7q", 0, 6, 6, 0, 1, 2, 3)
)


def rows_of(dataset):
    return [ids.tolist() for (ids,) in dataset]


def windows(tokens, length, stride):
    return [list(tokens[at : at + length]) for at in range(0, len(tokens) - length + 1, stride)]


def documents(rows):
    return fl.GeneratorDataset(lambda: ((np.array(row, np.int64),) for row in rows), ["input_ids"])


def llm_c(magic, version, dtype):
    return struct.pack("<3i", magic, version, len(TOKENS)).ljust(1024, b"\0") + TOKENS.astype(dtype).tobytes()


WRITERS = {
    "plain.bin": lambda path: TOKENS.astype("<u2").tofile(path),
    "gpt2.bin": lambda path: path.write_bytes(llm_c(20240520, 1, "<u2")),
    "llama.bin": lambda path: path.write_bytes(llm_c(20240801, 7, "<u4")),
    "flat.npy": lambda path: np.save(path, TOKENS.astype(">i4")),
    "matrix.npy": lambda path: np.save(path, TOKENS.reshape(17, 59)),
    "megatron.bin": lambda path: documents(np.array_split(TOKENS, 9)).save(path, file_type="tokens"),
}


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("stride", [None, 1, 15, 40])
def test_each_kind_of_file_gives_the_same_rows(tmp_path, name, stride):
    WRITERS[name](tmp_path / name)
    rows = fl.TokenDataset(tmp_path / name, 16, stride=stride)
    assert rows_of(rows) == windows(TOKENS, 16, stride or 16)
    assert rows[0][0].dtype == np.int64


def test_a_folder_of_them_shuffles_fully_and_resumes(tmp_path):
    for name, write in WRITERS.items():
        write(tmp_path / name)
    rows = fl.TokenDataset(tmp_path, 100, shuffle=True)
    assert sorted(rows_of(rows)) == sorted(windows(TOKENS, 100, 100) * len(WRITERS)) != rows_of(rows)
    assert len(pickle.dumps(rows)) < 10_000
    check(rows.batch(7))
    assert rows_of(fl.from_json(rows.to_json()).loader(seed=1)) == rows_of(rows.loader(seed=1))
    assert fl.TokenDataset(tmp_path, 100).loader().origins(11) == [[f"tokens 100 to 199 of {tmp_path / 'gpt2.bin'}"]]


def test_a_remote_file_is_read_by_range():
    import fsspec

    fsspec.filesystem("memory").pipe("/tokens/a.bin", llm_c(20240520, 1, "<u2"))
    assert rows_of(fl.TokenDataset("memory://tokens/a.bin", 16, stride=9)) == windows(TOKENS, 16, 9)


def test_save_writes_the_bytes_that_megatron_does(tmp_path):
    assert documents([[1, 2, 3], [], [4, 5]]).save(tmp_path / "a", file_type="tokens") == [str(tmp_path / "a.bin")]
    assert (tmp_path / "a.idx").read_bytes() == INDEX
    assert (tmp_path / "a.bin").read_bytes() == struct.pack("<5H", 1, 2, 3, 4, 5)
    for name in ("a", "a.idx", "a.*"):
        assert rows_of(fl.TokenDataset(tmp_path / name, 5)) == [[1, 2, 3, 4, 5]]


def test_a_late_large_id_widens_all_files_and_overwriting_replaces_them(tmp_path):
    rows = [np.arange(700_000) % 65_536, [1], [2], [3, 128_000]]
    paths = documents(rows).save(tmp_path / "a.bin", 2, "tokens")
    assert np.array_equal(np.concatenate([np.fromfile(path, "<i4") for path in paths]), np.concatenate(rows))
    assert rows_of(fl.TokenDataset(paths[1], 3)) == [[2, 3, 128_000]]
    with pytest.raises(FileExistsError):
        documents([[1]]).save(tmp_path / "a", file_type="tokens")
    documents([[1]]).save(tmp_path / "a", file_type="tokens", overwrite=True)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.bin", "a.idx"]


def test_what_is_no_token_is_not_saved(tmp_path):
    with pytest.raises(fl.DataError, match="row 1 has -100"):
        documents([[1], [-100]]).save(tmp_path / "a", file_type="tokens")
    with pytest.raises(fl.DataError, match="is text, not one sequence of token ids"):
        fl.NumpySlicesDataset({"text": ["a"]}).save(tmp_path / "a", file_type="tokens")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", WRITERS)
def test_a_file_that_is_cut_short_is_refused(tmp_path, name):
    WRITERS[name](path := tmp_path / name)
    path.write_bytes(path.read_bytes()[: -1 if name == "plain.bin" else -8])
    with pytest.raises(fl.DataError, match=rf"{name}.* bytes"):
        fl.TokenDataset(path, 16)


@pytest.mark.parametrize("dtype", ["uint32", "int64"])
def test_wide_ids_are_not_misread_as_uint16(tmp_path, dtype):
    (3 * TOKENS).astype(dtype).tofile(tmp_path / "a.bin")
    with pytest.raises(fl.DataError, match="Pass dtype="):
        fl.TokenDataset(tmp_path / "a.bin", 16)
    assert rows_of(fl.TokenDataset(tmp_path / "a.bin", 16, dtype=dtype)) == windows(3 * TOKENS, 16, 16)
    with pytest.warns(fl.FeedlineWarning, match="has 1,003 tokens, so it gives no row"):
        assert len(fl.TokenDataset(tmp_path / "a.bin", 2000, dtype=dtype)) == 0


def test_convert_tokenizes(tmp_path):
    lines, tokenizer = ["the cat sat", "on the mat"], str(write_tokenizer(tmp_path))
    (tmp_path / "a.jsonl").write_text("\n".join(json.dumps({"id": 1, "body": line}) for line in lines))
    command = ["convert", str(tmp_path / "a.jsonl"), str(tmp_path / "a"), "--tokenizer", tokenizer, "--eos", "mat"]
    assert "pass --column, one of id, body" in str(CliRunner().invoke(app, command).exception)
    assert CliRunner().invoke(app, [*command, "--column", "body"]).exit_code == 0
    end = fl.text.Tokenize(tokenizer, add_special_tokens=False)("mat")
    expected = np.concatenate([part for line in lines for part in (fl.text.Tokenize(tokenizer)(line), end)])
    assert rows_of(fl.TokenDataset(tmp_path / "a", len(expected))) == [expected.tolist()]


def test_text_is_read_as_tokens_only_byte_by_byte(tmp_path):
    (path := tmp_path / "corpus.TXT").write_text("abcd")
    for dtype in (None, "uint16"):
        with pytest.raises(fl.DataError, match=r"corpus\.TXT.*feedline convert"):
            fl.TokenDataset(path, 2, dtype=dtype)
    assert rows_of(fl.TokenDataset(path, 2, dtype="uint8")) == [[97, 98], [99, 100]]
