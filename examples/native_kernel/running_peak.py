"""An operator with a C++ kernel. Build the kernel, then run this file with the library's path:

g++ -O2 -shared -fPIC running_peak.cpp -o running_peak.so
python running_peak.py ./running_peak.so
"""

import ctypes
import functools
import sys

import numpy as np

import feedline as fl
from feedline.testing import check


@functools.cache
def _kernel(library: str):
    """Loaded on first use, so that the operator itself can be pickled. ctypes frees the GIL during each call."""
    function = ctypes.CDLL(library).running_peak
    floats = np.ctypeslib.ndpointer(np.float32, flags="C_CONTIGUOUS")
    function.argtypes, function.restype = [floats, floats, ctypes.c_int64, ctypes.c_int64, ctypes.c_float], None
    return function


class RunningPeak(fl.Transform):
    frees_gil = True

    def __init__(self, library: str, decay: float) -> None:
        if not 0 <= decay <= 1:
            raise ValueError(f"decay must be from 0 to 1, not {decay}")
        self.library, self.decay = library, decay

    def compute(self, signal: np.ndarray) -> np.ndarray:
        signal = np.ascontiguousarray(signal, np.float32)
        result = np.empty_like(signal)
        _kernel(self.library)(signal, result, int(np.prod(signal.shape[:-1])), signal.shape[-1], self.decay)
        return result

    def compute_chunk(self, signals):
        # Signals of one length arrive as one array, and then cost one call for all.
        return self.compute(signals) if isinstance(signals, np.ndarray) and signals.ndim > 1 else NotImplemented

    def output_spec(self, spec: fl.Spec) -> fl.Spec:
        return fl.Spec(spec.shape, np.float32)


if __name__ == "__main__":
    peak = RunningPeak(sys.argv[1], decay=0.5)
    print(peak([8, 0, 1, 3, 0]).tolist())
    check(fl.NumpySlicesDataset(np.random.default_rng(0).random((100, 64))).map(peak).batch(8))
