"""Every kind of file decodes to its whole length, and a part of it equals that slice of the whole."""

import functools
import io
import sys
from fractions import Fraction

import av
import numpy as np
import pytest
import soundfile

import feedline as fl
from feedline import audio
from feedline.audio import containers, sndfile
from feedline.audio.decode import decode_audio
from feedline.io.files import File
from tests.support.signals import compressed, encoded, sound
from tests.support.videos import numbered, with_sound

RATE, SECONDS = 16000, 6
WAVE = sound(SECONDS * RATE, channels=(2,)) * np.float32([[1], [-0.5]])
LOUD_THEN_PLAIN = np.where(np.arange(SECONDS * RATE) < RATE, WAVE, 0.2 * np.sin(np.arange(SECONDS * RATE) * 0.1))
VARIABLE = {"flags": "+qscale", "global_quality": "472"}


def mp3(wave=WAVE, rate=RATE, **settings):
    return compressed(wave.astype(np.float32), rate, "libmp3lame", "mp3", **settings)


def wav_of_size_zero():
    data = encoded(WAVE, RATE)
    at = data.index(b"data") + 4
    return data[:at] + bytes(4) + data[at + 4 :]


def flac_of_unknown_length():
    data = bytearray(compressed(WAVE, RATE, "flac", "flac"))
    data[22:42] = bytes(20)  # The number of samples and their checksum, which a pipe's writer cannot fill in.
    return bytes(data)


def with_a_faulty_clock(jumps, format="mp4", muxer=None):
    """`jumps` says by how many samples it jumps before some packets, as in recordings and joined files."""
    file = io.BytesIO()
    with av.open(io.BytesIO(made("m4a, fragments"))) as source, av.open(file, "w", format, options=muxer) as target:
        stream = target.add_stream_from_template(source.streams.audio[0])
        for number, packet in enumerate(packet for packet in source.demux() if packet.size):
            packet.stream, packet.time_base, packet.duration = stream, Fraction(1, RATE), 1024
            packet.pts = packet.dts = 1024 * number + sum(jump for at, jump in jumps.items() if at <= number)
            target.mux(packet)
    return file.getvalue()


def halves(make):
    return make(WAVE[:, : 3 * RATE]) + make(WAVE[:, 3 * RATE :])


# The file, and the most seconds that the codec's padding may add.
FILES = {
    "wav": (lambda: encoded(WAVE, RATE), 0),
    "wav, 24 bits": (lambda: encoded(WAVE, RATE, subtype="PCM_24"), 0),
    "wav, size 0": (wav_of_size_zero, 0),
    "flac": (lambda: encoded(WAVE, RATE, "FLAC"), 0),
    "flac, piped": (flac_of_unknown_length, 0),
    "ogg": (lambda: encoded(WAVE, RATE, "OGG"), 0),
    "ogg, chained": (lambda: halves(lambda wave: encoded(wave, RATE, "OGG")), 0.05),
    "mp3": (mp3, 0),
    "mp3, 16 kbit/s": (lambda: mp3(options={"b": "16000"}), 0),
    "mp3, piped": (lambda: mp3(piped=True), 0.15),
    "mp3, variable and piped": (lambda: mp3(LOUD_THEN_PLAIN, options=VARIABLE, piped=True), 0.15),
    "mp3, variable and quiet at first": (lambda: mp3(LOUD_THEN_PLAIN[:, ::-1], options=VARIABLE, piped=True), 0.15),
    "mp3, joined": (lambda: halves(mp3), 0.3),
    "mp3, joined at two rates": (lambda: mp3(WAVE[:, : 3 * RATE], piped=True) + mp3(WAVE, 2 * RATE, piped=True), 0.3),
    "mp3, after junk": (lambda: bytes(3000) + mp3(piped=True), 0.15),
    "mp3, before a tag": (lambda: mp3() + b"APETAGEX" + bytes(5000), 0),
    "m4a": (lambda: compressed(WAVE, RATE, "aac", "ipod"), 0),
    "m4a, fragments": (
        lambda: compressed(WAVE, RATE, "aac", "mp4", {"movflags": "empty_moov", "frag_size": "9000"}),
        0.15,
    ),
    "m4a, gaps and overlaps": (lambda: with_a_faulty_clock({10: 3000, 40: -700}), 0.15),
    "m4a, fragments that begin early": (lambda: with_a_faulty_clock({1: 900}, "mp4", {"movflags": "empty_moov"}), 0.15),
    "aac in mka, begins early": (lambda: with_a_faulty_clock({1: 900}, "matroska"), 0.15),
    "m4a, lossless": (lambda: compressed(WAVE, RATE, "alac", "ipod"), 0),
    "aac": (lambda: compressed(WAVE, RATE, "aac", "adts"), 0.15),
    "webm": (lambda: compressed(WAVE, RATE, "libopus", "webm"), 0),
    "webm, live": (lambda: compressed(WAVE, RATE, "libopus", "webm", {"live": "1"}), 0),
    "mka": (lambda: compressed(np.tile(WAVE, 3)[:, : SECONDS * 44100], 44100, "flac", "matroska"), 0),
    "video": (lambda: with_sound(WAVE, RATE), 0),
}


@functools.cache
def made(name):
    return FILES[name][0]()


@pytest.mark.parametrize("name", FILES)
def test_the_whole_length_is_decoded_and_parts_equal_its_slices(name):
    whole, rate = decode_audio(made(name))
    assert (len(whole), whole.dtype, whole.flags.c_contiguous) == (2, np.float32, True)
    assert SECONDS <= whole.shape[1] / rate <= SECONDS + FILES[name][1]
    if not FILES[name][1] and rate == RATE:
        assert np.corrcoef(whole[0], WAVE[0])[0, 1] > 0.9
    for offset, duration in [(0, 0.5), (0.3, None), (2.5, 1.25), (3.3333, 0.1), (4.71, 1), (5.9, 3)]:
        start = round(offset * rate)
        expected = whole[:, start : None if duration is None else start + round(duration * rate)]
        part = audio.Decode(offset=offset, duration=duration)(made(name))
        assert part.shape == expected.shape, offset
        # AAC makes up noise for some bands, from a generator that a seek restarts.
        noisy = name.startswith(("m4a", "aac", "video")) and "lossless" not in name
        assert np.abs(part - expected).mean() < (0.01 if noisy else 1e-4), offset
    with pytest.raises(ValueError, match=r"the offset is 9 s, but the sound ends after 6[.\d]* s"):
        audio.Decode(offset=9)(made(name))


@pytest.mark.parametrize("name", ["flac", "ogg", "mp3", "mp3, piped", "mp3, before a tag"])
def test_what_libsndfile_reads_whole_keeps_its_samples(name):
    with soundfile.SoundFile(io.BytesIO(made(name))) as file:
        assert np.array_equal(audio.Decode()(made(name)), file.read(dtype="float32").T)


def test_a_long_mp3_has_no_glitch_between_blocks(monkeypatch):
    expected = audio.Decode()(made("mp3, 16 kbit/s"))
    monkeypatch.setattr(sndfile, "_BLOCK_FRAMES", 20000)
    assert np.array_equal(audio.Decode()(made("mp3, 16 kbit/s")), expected)


@pytest.mark.parametrize("name", ["m4a", "aac", "webm", "flac, piped", "mp3, after junk"])
def test_what_lies_before_the_offset_is_not_decoded(name, monkeypatch):
    packets, decode = [], containers._Sound._decode
    monkeypatch.setattr(containers._Sound, "_decode", lambda sound, packet: packets.append(1) or decode(sound, packet))
    audio.Decode()(made(name))
    whole = len(packets)
    audio.Decode(offset=5, duration=0.2)(made(name))
    assert len(packets) - whole < whole / 2.5


@pytest.mark.parametrize("format", ["WAV", "FLAC"])
def test_a_part_of_a_file_is_read_without_the_rest(tmp_path, monkeypatch, format):
    (path := tmp_path / "long").write_bytes(encoded(np.tile(WAVE, 20), RATE, format))
    sizes = []

    class Counting(io.FileIO):
        def readinto(self, buffer):
            sizes.append(super().readinto(buffer))
            return sizes[-1]

    monkeypatch.setattr(File, "open_descriptor", lambda file: Counting(file.path))
    assert np.abs(audio.Decode(offset=17 * SECONDS, duration=1)(path) - WAVE[:, :RATE]).max() < 1e-4
    assert 0 < sum(sizes) < path.stat().st_size / 10


def test_columns_give_each_row_its_own_part():
    whole = audio.Decode(mono=True)(made("flac"))
    rows = fl.GeneratorDataset([(made("flac"), 1.5, 2), (made("flac"), 5, None)], ["file", "at", "for"], shuffle=False)

    def parts(operator, columns):
        return [row[0].tolist() for row in rows.map(operator, columns, "wave")]

    assert parts(audio.Decode(mono=True), ["file", "at", "for"]) == [
        whole[24000:56000].tolist(),
        whole[80000:].tolist(),
    ]
    assert parts(audio.Decode(mono=True, duration=1), ["file", "at"])[0] == whole[24000:40000].tolist()
    assert parts(audio.Decode(mono=True, offset=1), ["file", "for"])[0] == whole[16000:48000].tolist()
    with pytest.raises(fl.DataError, match="it takes the file and duration, and got 3 columns"):
        parts(audio.Decode(offset=1), ["file", "at", "for"])


@pytest.mark.parametrize("name", ["m4a", "webm", "flac, piped", "video"])
def test_a_file_that_is_cut_short_is_refused(name):
    with pytest.raises(ValueError, match="ends after|not a whole|damaged"):
        audio.Decode()(made(name)[: len(made(name)) // 2])


def test_a_silent_video_says_so():
    with pytest.raises(ValueError, match="it has no audio stream"):
        audio.Decode()(numbered())


def test_a_folder_finds_the_compressed_formats(tmp_path):
    (tmp_path / "a").mkdir()
    for name in ("m4a", "aac", "webm", "mka"):
        (tmp_path / "a" / f"x.{name.upper()}").write_bytes(made(name))
    assert [round(wave.shape[1] / rate) for wave, rate, _ in fl.AudioFolderDataset(tmp_path)] == [SECONDS] * 4


def test_beside_the_usual_formats_they_must_be_asked_for(tmp_path):
    for folder, name in [("a", "m4a"), ("b", "wav")]:
        (tmp_path / folder).mkdir()
        (tmp_path / folder / f"x.{name}").write_bytes(made(name))
    with pytest.warns(fl.FeedlineWarning, match=r"a/x\.m4a.*extensions="):
        assert [label for *_, label in fl.AudioFolderDataset(tmp_path)] == [1]
    assert [label for *_, label in fl.AudioFolderDataset(tmp_path, [".wav", ".m4a"])] == [0, 1]


@pytest.mark.parametrize(("n_mels", "samples"), [(80, 1), (80, 16001), (128, 100_000), (80, 479_900), (80, 500_000)])
def test_whisper_features_equal_those_of_transformers(n_mels, samples):
    transformers = pytest.importorskip("transformers")
    wave = sound(samples)
    (expected,) = transformers.WhisperFeatureExtractor(n_mels)(wave, sampling_rate=16000)["input_features"]
    assert np.abs(audio.WhisperFeatures(n_mels)(wave) - expected).max() < 1e-4


@pytest.mark.filterwarnings("error")
def test_whisper_features_warn_of_another_sample_rate():
    decoded = fl.NumpySlicesDataset({"sound": ["a.wav"]}).map(audio.Decode(22050))
    with pytest.warns(fl.FeedlineWarning, match="needs 16000 Hz, and gets 22050 Hz"):
        decoded.map(audio.WhisperFeatures(), "sound", "features")
    decoded.map([audio.Resample(22050, 16000), audio.WhisperFeatures()])
    decoded.map([lambda wave: wave, audio.WhisperFeatures()])


def test_without_pyav_the_usual_files_are_read_and_the_others_say_what_to_install(monkeypatch):
    whole, cut, unknown = made("mp3"), made("mp3, variable and piped"), made("m4a")
    monkeypatch.setitem(sys.modules, "av", None)
    assert audio.Decode()(whole).shape == WAVE.shape
    with pytest.warns(fl.FeedlineWarning, match="may have stopped before the end"):
        assert audio.Decode()(cut).shape[1] < WAVE.shape[1] / 2
    with pytest.raises(ValueError, match=r"pip install 'feedline\[audio]'"):
        audio.Decode()(unknown)


def test_hugging_faces_dicts_are_opened(tmp_path):
    (tmp_path / "a.wav").write_bytes(made("wav"))
    for value in ({"bytes": made("wav"), "path": "gone.wav"}, {"bytes": None, "path": str(tmp_path / "a.wav")}):
        assert audio.Decode()(value).shape == WAVE.shape
