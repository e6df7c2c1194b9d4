"""Finding where a voice begins, by the cepstral method of SoX's `vad`."""

import math
from collections.abc import Iterator

import numpy as np

from feedline.audio.base import AudioOperator, Sides, scipy_module
from feedline.core import checks
from feedline.core.columns import Array

_FLOOR = math.exp(-21)


def _taper(size: int) -> Array:
    return np.asarray(np.hanning(size + 1)[:-1] * 2 / math.sqrt(size))


class Vad(AudioOperator, builtin=True):
    """Cuts the silence and background noise from the start of a waveform. Without a voice, no sample is left.

    All channels are cut where the first of them has a voice. To trim the end, reverse the waveform before and after.
    Times are in seconds, and frequencies in Hz.

    Args:
        sample_rate: the waveform's samples per second.
        trigger_level: the score from which a sound is a voice. Raise it for noisy recordings.
        trigger_time: the time over which scores are averaged, so that short bursts do not count.
        search_time: how far back from the voice it looks for quieter or shorter sounds to keep.
        allowed_gap: the longest pause between such sounds.
        pre_trigger_time: how much more it keeps before them.
        boot_time: the time at the start that is taken to be noise.
        noise_up_time: how slowly the estimate of the noise rises.
        noise_down_time: how slowly that estimate falls.
        noise_reduction_amount: the multiple of the noise that is subtracted before scoring.
        measure_freq: scores per second.
        measure_duration: the time that one score covers, by default `2 / measure_freq`.
        measure_smooth_time: the time over which spectra are averaged.
        hp_filter_freq: the lowest frequency that is scored.
        lp_filter_freq: the highest frequency that is scored.
        hp_lifter_freq: the low end of the part of the cepstrum that is scored.
        lp_lifter_freq: the high end of that part.
    """

    def __init__(
        self,
        sample_rate: int,
        trigger_level: float = 7.0,
        trigger_time: float = 0.25,
        search_time: float = 1.0,
        allowed_gap: float = 0.25,
        pre_trigger_time: float = 0.0,
        boot_time: float = 0.35,
        noise_up_time: float = 0.1,
        noise_down_time: float = 0.01,
        noise_reduction_amount: float = 1.35,
        measure_freq: float = 20.0,
        measure_duration: float | None = None,
        measure_smooth_time: float = 0.4,
        hp_filter_freq: float = 50.0,
        lp_filter_freq: float = 6000.0,
        hp_lifter_freq: float = 150.0,
        lp_lifter_freq: float = 2000.0,
    ) -> None:
        rate = checks.integer("sample_rate", sample_rate, 1)
        pace = checks.positive("measure_freq", checks.number("measure_freq", measure_freq, high=rate))

        def count(name: str, value: float, per_unit: float) -> int:
            return int(checks.number(name, value, 0) * per_unit + 0.5)

        def memory(name: str, seconds: float) -> float:
            """The share of a running average that one step keeps."""
            return math.exp(-1 / (seconds * pace)) if checks.number(name, seconds, 0) else 0.0

        self.level = checks.number("trigger_level", trigger_level)
        self.reduction = checks.number("noise_reduction_amount", noise_reduction_amount, 0)
        self.hop, self.width = int(rate / pace + 0.5), count("measure_duration", measure_duration or 2 / pace, rate)
        self.search = math.ceil(checks.number("search_time", search_time, 0) * pace)
        self.gap, self.lead = count("allowed_gap", allowed_gap, pace), count("pre_trigger_time", pre_trigger_time, rate)
        self.boot = max(1, count("boot_time", boot_time, pace))
        self.score_memory = memory("trigger_time", trigger_time)
        self.spectrum_memory = memory("measure_smooth_time", measure_smooth_time)
        self.noise_memories = memory("noise_up_time", noise_up_time), memory("noise_down_time", noise_down_time)
        self.size = max(16, 1 << (self.width - 1).bit_length())
        self.low = max(1, count("hp_filter_freq", hp_filter_freq, self.size / rate))
        self.high = min(self.size // 2, count("lp_filter_freq", lp_filter_freq, self.size / rate))
        self.first = math.ceil(rate / 2 / checks.positive("lp_lifter_freq", lp_lifter_freq))
        self.last = min(self.size // 4, math.floor(rate / 2 / checks.positive("hp_lifter_freq", hp_lifter_freq)))
        for kind, start, end in (("filter", self.low, self.high), ("lifter", self.first, self.last)):
            if start >= end or not self.width:
                cause = f"nothing lies between hp_{kind}_freq and lp_{kind}_freq"
                raise ValueError(f"{cause}; move them apart, or raise measure_duration")

    def _scores(self, channels: Array) -> Iterator[Array]:
        """For each frame and channel, how much of a pitch is left once the noise is subtracted."""
        rfft, window, band = scipy_module("fft").rfft, _taper(self.width), _taper(self.high - self.low)
        smooth = noise = np.zeros((len(channels), len(band)))
        for step, start in enumerate(range(0, channels.shape[1] - self.width + 1, self.hop)):
            spectrum = rfft(channels[:, start : start + self.width] * window, self.size)[:, self.low : self.high]
            kept = step / (step + 1) if step < self.boot else self.spectrum_memory
            smooth = kept * smooth + (1 - kept) * np.abs(spectrum)
            power = smooth**2
            noise = power + (noise - power) * np.where(power > noise, *self.noise_memories) * (step >= self.boot)
            cepstrum = rfft(np.sqrt(np.maximum(0, power - self.reduction * noise)) * band, self.size // 2)
            yield np.log(np.maximum(1, np.mean(np.abs(cepstrum[:, self.first : self.last]) ** 2, axis=1) / _FLOOR))

    def _frames_to_keep(self, latest_first: Array) -> int:
        """Back to the silence before the earliest loud frame that no long pause cuts off."""
        loud = silent = self.search
        for age, score in enumerate(latest_first):
            if score >= self.level and age <= loud + self.gap:
                loud = silent = age
            elif score == 0 and silent <= loud:
                silent = age
        return silent

    def apply(self, signal: Array) -> Array:
        channels = signal.reshape(-1, signal.shape[-1])
        average = np.zeros(len(channels))
        history = [average] * self.search
        for step, scores in enumerate(self._scores(channels)):
            history = [scores, *history][: self.search]
            average = scores + (average - scores) * self.score_memory
            if (voiced := average >= self.level).any():
                back = max(map(self._frames_to_keep, np.reshape(history, (-1, len(channels))).T[voiced]))
                return signal[..., max(0, (step - back) * self.hop - self.lead) :].copy()
        return signal[..., :0].copy()

    def sides(self, *sides: int | None) -> Sides:
        return (None,)
