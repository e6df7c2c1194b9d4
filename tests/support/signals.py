"""Made-up sounds and tokenizers, for tests that need no sample files."""

import io
import math
import types

import numpy as np

WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "the", "cat", "sat", "on", "mat", "##s", ",", ".", "北", "京"]


def sound(samples=1600, seed=0, channels=()):
    """A rising tone in noise, so that every frame and band differs."""
    time = np.arange(samples) / samples
    noise = np.random.default_rng(seed).normal(0, 0.05, (*channels, samples))
    return (0.5 * np.sin(2 * math.pi * samples / 16 * time * (1 + time)) + noise).astype(np.float32)


def encoded(waveform, rate=8000, format="WAV", subtype=None):
    import soundfile

    file = io.BytesIO()
    soundfile.write(file, waveform.T, rate, subtype, format=format)
    return file.getvalue()


def write_tokenizer(folder, words=WORDS):
    from tokenizers import BertWordPieceTokenizer

    path = folder / "tokenizer.json"
    BertWordPieceTokenizer({word: number for number, word in enumerate(words)}).save(str(path))
    return path


def write_jieba_files(folder):
    emissions = "北:-1.0,京:-2.0,欢:-1.5"
    (folder / "hmm").write_text("\n".join(["-0.3 -99 -99 -1.4", *["-1 -1 -1 -1"] * 4, *[emissions] * 4]), "utf-8")
    (folder / "dictionary").write_text("北京 30 ns\n欢迎 20 v\n您 10 r\n", "utf-8")
    return folder / "hmm", folder / "dictionary"


def compressed(waveform, rate, codec, format, muxer=None, options=None, piped=False):
    """What FFmpeg writes for (channels, time). Into a pipe, it cannot go back to fill in a header."""
    import av

    file = io.BytesIO()
    target = types.SimpleNamespace(write=file.write) if piped else file
    layout = "mono" if len(waveform) == 1 else "stereo"
    with av.open(target, "w", format, options=muxer) as container:
        stream = container.add_stream(codec, rate, layout=layout, options=dict(options or {}))
        frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(waveform), "fltp", layout)
        frame.sample_rate, frame.pts = rate, 0
        container.mux(stream.encode(frame) + stream.encode())
    return file.getvalue()
