import hashlib
import json
import shutil
import wave

import numpy as np
import pytest

import feedline as fl
from feedline.testing import assert_same, check
from tests.support.cases import FORMATS, digest, resolve, rows_of

RECORDED = json.loads(path.read_text()) if (path := FORMATS / "audio.json").exists() else []


def write_wav(path, samples, rate):
    path.parent.mkdir(parents=True, exist_ok=True)
    with wave.open(str(path), "wb") as file:
        file.setparams((samples.shape[1], 2, rate, 0, "NONE", ""))
        file.writeframes(samples.astype("<i2").tobytes())


@pytest.mark.parametrize("case", RECORDED, ids=lambda case: case["file"].rpartition("/")[2])
def test_real_files_give_the_recorded_samples(case, tmp_path):
    (tmp_path / "class").mkdir()
    shutil.copy(resolve(case["file"]), tmp_path / "class")
    ((waveform, rate, label),) = fl.AudioFolderDataset(tmp_path)
    assert (waveform.shape, waveform.dtype, rate, label) == (
        (case["channels"], case["frames"]),
        "float32",
        case["rate"],
        0,
    )
    samples = waveform.T.astype(np.float64, order="C")
    if "pcm_md5" in case:
        integers = (samples * 2 ** (case["bits"] - 1)).astype("<i4")
        assert (
            hashlib.md5(integers[..., None].view(np.uint8)[..., : case["bits"] // 8].tobytes()).hexdigest()
            == case["pcm_md5"]
        )
    elif "32bit" in case["file"]:
        # float32 holds 24 of these bits. The file is short enough for its head to be all of it.
        assert_same(waveform.T, (np.array(case["head"]) / 2**31).astype(np.float32))
    else:
        scale, zero = {"uint8": (2**7, 128), "int16": (2**15, 0), "int32": (2**31, 0), "float32": (1, 0)}[case["dtype"]]
        assert digest((samples * scale + zero).astype(case["dtype"])) == case["digest"]


def test_classes_rates_and_a_cut_file(tmp_path):
    samples = np.random.default_rng(0).integers(-(2**15), 2**15, (50, 2))
    for name, rate in {"no/1.WAV": 8000, "是 的/2.wav": 16000, "是 的/deeper/3.wav": 44100, "no/.4.wav": 1}.items():
        write_wav(tmp_path / name, samples, rate)
    (tmp_path / "no" / "notes.txt").write_text("not audio")
    dataset = fl.AudioFolderDataset(tmp_path)
    waveform = (samples.T / 2**15).astype(np.float32)
    assert_same(list(dataset), [(waveform, np.int32(rate), np.int32(rate > 8000)) for rate in (8000, 16000, 44100)])
    assert dataset.get_class_indexing() == {"no": 0, "是 的": 1}
    assert [row["label"] for row in rows_of(fl.AudioFolderDataset(tmp_path, class_indexing={"no": 7}))] == [7]
    check(fl.AudioFolderDataset(tmp_path, shuffle=True, num_shards=2, shard_id=0).repeat(3))

    (tmp_path / "no/1.WAV").write_bytes((tmp_path / "no/1.WAV").read_bytes()[:100])
    with pytest.raises(fl.DataError, match="1.WAV .*the file ends after"):
        list(dataset)
