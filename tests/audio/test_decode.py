import hashlib
import json

import numpy as np
import pytest
from scipy.io import wavfile

from feedline import audio
from tests.support.signals import encoded, sound


def test_real_files_give_scipys_samples_and_the_flac_encoders_checksum(shared_data):
    entries = json.loads((shared_data / "formats/audio.json").read_text())
    for entry in entries:
        path = shared_data / "formats" / entry["file"].removeprefix("@/")
        waveform = audio.Decode()(path.read_bytes())
        assert (waveform.shape, waveform.dtype) == ((entry["channels"], entry["frames"]), np.float32), path
        if "pcm_md5" in entry:
            whole = np.ascontiguousarray(waveform.T * 2.0 ** (entry["bits"] - 1), "<i4")
            data = whole.view(np.uint8).reshape(-1, 4)[:, : entry["bits"] // 8]
            assert hashlib.md5(data.tobytes()).hexdigest() == entry["pcm_md5"], path
        elif entry["dtype"] == "int16":
            assert np.array_equal(waveform.T.ravel() * 32768, wavfile.read(path)[1].ravel()), path
    assert len(entries) > 10


@pytest.mark.parametrize(
    ("format", "subtype", "tolerance"),
    [
        ("WAV", "PCM_16", 1e-4),
        ("WAV", "PCM_24", 1e-6),
        ("WAV", "FLOAT", 0),
        ("FLAC", None, 1e-4),
        ("OGG", None, 0.06),
        ("MP3", None, 0.06),
    ],
)
def test_each_format_gives_back_what_was_encoded(format, subtype, tolerance):
    stereo = sound(16000, channels=(2,)) * np.float32([[1], [-0.5]])
    data = encoded(stereo, 16000, format, subtype)
    assert np.abs(audio.Decode()(data) - stereo).mean() <= tolerance
    mono = audio.Decode(8000, mono=True)(np.frombuffer(data, np.uint8))
    assert np.abs(mono - audio.Resample(16000, 8000)(stereo.mean(axis=0))).mean() <= tolerance


@pytest.mark.parametrize("format", ["WAV", "FLAC"])
def test_a_file_that_is_cut_short_is_refused(format):
    with pytest.raises(ValueError, match="ends after|not a whole"):
        audio.Decode()(encoded(sound(20000), format=format)[:9000])


def test_a_wav_written_to_a_pipe_is_read_to_its_end():
    data = encoded(sound())
    at = data.index(b"data") + 4
    assert np.array_equal(audio.Decode()(data[:at] + b"\xff" * 4 + data[at + 4 :]), audio.Decode()(data))


@pytest.mark.parametrize(("data", "message"), [(b"", "empty"), (b"<html>" * 20, "not a whole WAV, FLAC, OGG or MP3")])
def test_other_bytes_are_refused(data, message):
    with pytest.raises(ValueError, match=message):
        audio.Decode()(data)
