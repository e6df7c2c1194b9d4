"""From mel bands back to frequencies."""

import math
from collections.abc import Mapping

import numpy as np

from feedline.audio.base import AudioOperator, Sides, scipy_module
from feedline.audio.filter_banks import mel_filters
from feedline.audio.modes import MelType, NormType
from feedline.core import checks
from feedline.core.columns import Array


def _reciprocal(values: Array) -> Array:
    """As a column, with 0 for the frequencies that no filter covers and the filters that cover none."""
    return np.asarray(np.divide(1, values, out=np.zeros_like(values), where=values > 0)[:, None])


class InverseMelScale(AudioOperator, builtin=True):
    """Estimates a spectrogram (..., n_stft, time) that `MelScale` turns into the given (..., n_mels, time).

    Many spectrograms do. It spreads each band evenly over its frequencies, and refines that by gradient descent.

    Args:
        n_stft: the frequencies of the result, which is `n_fft // 2 + 1`.
        n_mels: the bands of the input.
        sample_rate: the waveform's samples per second.
        f_min: the lower end of the first filter, in Hz.
        f_max: the upper end of the last filter, by default half the sample rate.
        max_iter: the most steps of the descent.
        tolerance_loss: it stops once the squared error, averaged over the frames, is below this.
        tolerance_change: it also stops once a step changes that error by less than this.
        sgdargs: `sgd_lr`, up to 1 and by default 0.1, is the step as a share of the largest that is safe.
            `sgd_momentum`, below 1 and by default 0.9, is the share of each step that carries over to the next.
        norm: whether each filter has the same area, or peaks at 1.
        mel_type: the formula of the mel scale.
    """

    axes = 2
    time_axis = -1

    def __init__(
        self,
        n_stft: int,
        n_mels: int = 128,
        sample_rate: int = 16000,
        f_min: float = 0.0,
        f_max: float | None = None,
        max_iter: int = 100000,
        tolerance_loss: float = 1e-5,
        tolerance_change: float = 1e-8,
        sgdargs: Mapping[str, float] | None = None,
        norm: NormType = NormType.NONE,
        mel_type: MelType = MelType.HTK,
    ) -> None:
        self.bands = checks.integer("n_stft", n_stft, 1)
        weights = mel_filters(n_stft, f_min, f_max, n_mels, sample_rate, norm, mel_type)
        self.bank = scipy_module("sparse").csr_array(weights)
        self.max_iter = checks.integer("max_iter", max_iter, 1)
        self.tolerance_loss = checks.number("tolerance_loss", tolerance_loss, 0)
        self.tolerance_change = checks.number("tolerance_change", tolerance_change, 0)
        options = {} if sgdargs is None else checks.instance("sgdargs", sgdargs, dict)
        for name in options:
            checks.choice("a key of sgdargs", name, ["sgd_lr", "sgd_momentum"])
        self.step = checks.probability("sgd_lr", options.get("sgd_lr", 0.1))
        self.momentum = checks.probability("sgd_momentum", options.get("sgd_momentum", 0.9))

    def apply(self, signal: Array) -> Array:
        (n_mels, n_stft), back = self.bank.shape, self.bank.T.tocsr()
        if signal.shape[-2] != n_mels:
            raise ValueError(f"the spectrogram has {signal.shape[-2]} bands, but n_mels is {n_mels}; set it to that")
        wanted = np.moveaxis(signal, -2, 0).reshape(n_mels, -1).astype(np.float64)
        # Divided by these sums, no direction is steeper than 1, whatever the filters' scale.
        scaling = _reciprocal(back @ (self.bank @ np.ones(n_stft)))
        estimate = np.maximum(0, scaling * (back @ wanted))
        velocity, previous = np.zeros_like(estimate), math.inf
        for _ in range(self.max_iter):
            error = wanted - self.bank @ estimate
            loss = float(np.square(error).sum()) / error.shape[1]
            if not loss >= self.tolerance_loss or abs(previous - loss) < self.tolerance_change:
                break
            moved = np.maximum(0, estimate + self.momentum * velocity + self.step * scaling * (back @ error))
            estimate, velocity, previous = moved, moved - estimate, loss
        result: Array = np.moveaxis(estimate.reshape(n_stft, *signal.shape[:-2], -1), 0, -2)
        return result.astype(signal.dtype, order="C")

    def sides(self, *sides: int | None) -> Sides:
        return self.bands, sides[1]
