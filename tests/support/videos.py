"""Made-up videos whose frames show their own numbers."""

import functools
import io
from fractions import Fraction

import av
import numpy as np

BITS = 8


def picture(number, height=48, width=64):
    """The number as black and white bars, above a texture that moves, so that frames really refer to one another."""
    texture = np.random.default_rng(0).integers(0, 256, (height // 4 + 1, width // 4 + 1, 3), np.uint8)
    pixels = np.roll(texture.repeat(4, 0).repeat(4, 1), number, 1)[:height, :width].copy()
    bars = number >> (np.arange(width) * BITS // width) & 1
    pixels[: height // 3] = 255 * bars[:, None]
    return pixels


def numbers(clip):
    _, height, width, _ = clip.shape
    bars = clip[:, height // 6, (2 * np.arange(BITS) + 1) * width // (2 * BITS), 1] > 127
    return (bars @ (1 << np.arange(BITS))).tolist()


def encode(pictures, codec="libx264", format="mp4", *, options=None, times=None, rate=25, muxer=None, **settings):
    """`times` are in milliseconds. `settings` are attributes of the encoder, or a display `matrix`."""
    frames = [av.VideoFrame.from_ndarray(each) if isinstance(each, np.ndarray) else each for each in pictures]
    file = io.BytesIO()
    with av.open(file, "w", format, options=muxer) as container:
        stream = container.add_stream(codec, rate, options=dict(options or {}))
        stream.height, stream.width, stream.pix_fmt, stream.thread_count = (
            frames[0].height,
            frames[0].width,
            "yuv420p",
            1,
        )
        if times is not None:
            stream.time_base = stream.codec_context.time_base = Fraction(1, 1000)
        if (matrix := settings.pop("matrix", None)) is not None:
            stream.set_display_matrix(matrix)
        for name, value in settings.items():
            setattr(stream.codec_context, name, value)
        for number, frame in enumerate(frames):
            frame.pts = number if times is None else int(times[number])
            frame.time_base = Fraction(1, rate if times is None else 1000)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return file.getvalue()


@functools.cache
def numbered(count=40, format="mp4", keyframes=12):
    """H.264 with B-frames."""
    options = {"x264-params": f"keyint={keyframes}:scenecut=0:b-adapt=0"}
    return encode([picture(number) for number in range(count)], format=format, options=options)


def remuxed(data, format, change=lambda packets: packets, muxer=None):
    file = io.BytesIO()
    with av.open(io.BytesIO(data)) as source, av.open(file, "w", format, options=muxer) as target:
        stream = target.add_stream_from_template(source.streams.video[0])
        for packet in change([packet for packet in source.demux(video=0) if packet.size]):
            packet.stream = stream
            target.mux(packet)
    return file.getvalue()


def plain_decode(data):
    """Every frame from the start, with no seek, no index and nothing left out."""
    frames = []
    with av.open(io.BytesIO(data)) as container:
        for packet in container.demux(video=0):
            try:
                frames += packet.decode()
            except av.InvalidDataError:
                assert not frames
    first = frames[0]
    return np.stack([frame.to_ndarray(format="rgb24", width=first.width, height=first.height) for frame in frames])


def with_sound(waveform, rate):
    """A frame for each second of a stereo waveform."""
    file = io.BytesIO()
    with av.open(file, "w", "mp4") as container:
        pictures, sounds = container.add_stream("mpeg4", 1, width=64, height=48), container.add_stream("aac", rate)
        for number in range(waveform.shape[1] // rate):
            container.mux(pictures.encode(av.VideoFrame.from_ndarray(picture(number))))
        frame = av.AudioFrame.from_ndarray(waveform, "fltp", "stereo")
        frame.sample_rate, frame.pts = rate, 0
        container.mux(pictures.encode() + sounds.encode(frame) + sounds.encode())
    return file.getvalue()


def write_folder(folder, count=6):
    for number in range(count):
        (folder / f"class{number % 2}").mkdir(parents=True, exist_ok=True)
        format, ending = [("mp4", "mp4"), ("matroska", "MKV")][number % 3 == 0]
        (folder / f"class{number % 2}" / f"{number}.{ending}").write_bytes(numbered(20 + 10 * (number % 3), format))
    return folder
