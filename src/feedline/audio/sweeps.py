"""Effects that mix a waveform with an echo whose delay rises and falls.

A varying delay is a sparse lower-triangular matrix, so feedback through it is one triangular solve.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from feedline.audio.base import AudioOperator, scipy_module
from feedline.audio.modes import Interpolation, Modulation
from feedline.core import checks
from feedline.core.columns import Array
from feedline.core.enums import member


def _sweep(times: Array, period: int, start: float, shape: Modulation) -> Array:
    """A wave between 0 and 1 that is `start` of a period past its rise through the middle at time 0."""
    turns = (times + int(start * period + 0.5)) % period / period
    if shape is Modulation.SINUSOIDAL:
        return np.asarray((np.sin(2 * np.pi * turns) + 1) / 2)
    return np.asarray(np.abs(1 - 2 * ((turns + 0.75) % 1)))


def _delay_line(delays: Array, taps: Sequence[Array]) -> Any:
    """The matrix whose row `t` adds up `taps[k][t]` times the sample `delays[t] + k` before `t`."""
    count = len(delays)
    rows = np.tile(np.arange(count), len(taps))
    columns = rows - np.concatenate([delays + k for k in range(len(taps))])
    heard = columns >= 0
    places = rows[heard].astype(np.intc), columns[heard].astype(np.intc)
    return scipy_module("sparse").csr_array((np.concatenate(taps)[heard], places), (count, count))


def _fed_back(loop: Any, columns: Array) -> Array:
    """The `y` for which `y = columns + loop @ y`."""
    system = scipy_module("sparse").identity(len(columns), format="csr") - loop
    return np.asarray(scipy_module("sparse.linalg").spsolve_triangular(system.tocsr(), columns))


class Phaser(AudioOperator, builtin=True):
    """Feeds a waveform back through a short, swept delay, as SoX's `phaser` does. It clips to [-1, 1].

    Args:
        sample_rate: the waveform's samples per second.
        gain_in: the factor on the input, from 0 to 1.
        gain_out: the factor on the result.
        delay_ms: the longest delay, up to 5 milliseconds.
        decay: the share that is fed back, up to 0.99.
        mod_speed: sweeps per second, from 0.1 to 2.
        sinusoidal: sweeps along a sine wave, and otherwise along a triangle.
    """

    def __init__(
        self,
        sample_rate: int,
        gain_in: float = 0.4,
        gain_out: float = 0.74,
        delay_ms: float = 3.0,
        decay: float = 0.4,
        mod_speed: float = 0.5,
        sinusoidal: bool = True,
    ) -> None:
        rate = checks.integer("sample_rate", sample_rate, 1)
        self.gain = checks.number("gain_in", gain_in, 0, 1) * checks.number("gain_out", gain_out, 0, 1e9)
        self.longest = int(checks.number("delay_ms", delay_ms, 0, 5) * rate / 1000 + 0.5)
        if not self.longest:
            raise ValueError(f"delay_ms must be at least one sample, {1000 / rate:g}, not {delay_ms}")
        self.decay = checks.number("decay", decay, 0, 0.99)
        self.period = int(rate / checks.number("mod_speed", mod_speed, 0.1, 2) + 0.5)
        self.shape = Modulation.SINUSOIDAL if checks.boolean("sinusoidal", sinusoidal) else Modulation.TRIANGULAR

    def apply(self, signal: Array) -> Array:
        count = signal.shape[-1]
        sweep = _sweep(np.arange(count), self.period, 0.25, self.shape)
        delays = self.longest - (sweep * (self.longest - 1) + 0.5).astype(np.intp)
        echoed = _fed_back(_delay_line(delays, [np.full(count, self.decay)]), signal.reshape(-1, count).T)
        return np.clip(self.gain * echoed.T, -1, 1).reshape(signal.shape).astype(signal.dtype, order="C")


class Flanger(AudioOperator, builtin=True):
    """Mixes a waveform (..., channel, time) with a swept echo of itself, as SoX's `flanger` does. It clips to [-1, 1].

    Args:
        sample_rate: the waveform's samples per second.
        delay: the shortest delay, up to 30 milliseconds.
        depth: how much the sweep adds to that, up to 10 milliseconds.
        regen: the percentage of the echo that is fed back, from -95 to 95.
        width: the echo's level, as a percentage of the waveform's.
        speed: sweeps per second, from 0.1 to 10.
        phase: how far each channel's sweep is ahead of the one before, as a percentage of a sweep.
        modulation: the wave along which it sweeps.
        interpolation: how it reads between two samples.
    """

    def __init__(
        self,
        sample_rate: int,
        delay: float = 0.0,
        depth: float = 2.0,
        regen: float = 0.0,
        width: float = 71.0,
        speed: float = 0.5,
        phase: float = 25.0,
        modulation: Modulation = Modulation.SINUSOIDAL,
        interpolation: Interpolation = Interpolation.LINEAR,
    ) -> None:
        rate = checks.integer("sample_rate", sample_rate, 10)
        self.shortest = int(checks.number("delay", delay, 0, 30) * rate / 1000 + 0.5)
        self.longest = int((delay + checks.number("depth", depth, 0, 10)) * rate / 1000 + 0.5)
        self.feedback = checks.number("regen", regen, -95, 95) / 100
        self.width = checks.number("width", width, 0, 100) / 100
        self.period = int(rate / checks.number("speed", speed, 0.1, 10))
        self.phase = checks.number("phase", phase, 0, 100) / 100
        self.shape = member("modulation", modulation, Modulation)
        self.linear = member("interpolation", interpolation, Interpolation) is Interpolation.LINEAR

    def _echo(self, columns: Array, channel: int) -> Array:
        count = len(columns)
        sweep = _sweep(np.arange(count) + int(channel * self.period * self.phase + 0.5), self.period, 0.75, self.shape)
        whole, part = np.divmod(self.shortest + sweep * (self.longest - self.shortest), 1)
        curved = (part - 1) * (part - 2) / 2, part * (2 - part), part * (part - 1) / 2
        line = _delay_line(whole.astype(np.intp), (1 - part, part) if self.linear else curved)
        if self.feedback:
            columns = _fed_back(_delay_line(np.ones(count, np.intp), [np.full(count, self.feedback)]) @ line, columns)
        return np.asarray(line @ columns)

    def apply(self, signal: Array) -> Array:
        clips = signal.reshape(-1, *np.atleast_2d(signal).shape[-2:])
        echoes = np.stack([self._echo(clips[:, channel].T, channel).T for channel in range(clips.shape[1])], axis=1)
        mixed: Array = (clips + self.width * (1 - abs(self.feedback)) * echoes) / (1 + self.width)
        return np.clip(mixed, -1, 1).reshape(signal.shape).astype(signal.dtype, order="C")
