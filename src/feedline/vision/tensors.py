"""Operators that make an image into a model's input. They return arrays, and also take batches."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from feedline.core import checks
from feedline.core.columns import Array
from feedline.core.docstrings import shared_args
from feedline.core.spec import Spec
from feedline.core.transform import Transform
from feedline.vision.fusion.kernel import ImageKernel
from feedline.vision.image import as_pixels

_FLOAT32 = np.dtype(np.float32)


def _channels_first(shape: tuple[int | None, ...] | None) -> tuple[int | None, ...] | None:
    return shape if shape is None or len(shape) < 3 else (*shape[:-3], shape[-1], *shape[-3:-1])


class Rescale(Transform, builtin=True):
    """Gives `image * rescale + shift`, as float32.

    Args:
        rescale: the factor that each value is multiplied by, such as `1 / 255`.
        shift: the number that is added afterwards.
    """

    pointwise = True
    fused_by = ImageKernel

    def __init__(self, rescale: float, shift: float) -> None:
        self.rescale = checks.number("rescale", rescale)
        self.shift = checks.number("shift", shift)

    def compute(self, image: Any) -> Array:
        return as_pixels(image).astype(np.float32) * np.float32(self.rescale) + np.float32(self.shift)

    def output_spec(self, spec: Spec) -> Spec:
        return Spec(spec.shape, _FLOAT32)


class Normalize(Transform, builtin=True):
    """Gives `(image - mean) / std` for each channel, as float32.

    Give both on the scale of the pixels: 0 to 255 after `Decode`, and 0 to 1 after `ToTensor`.

    Args:
        mean: a list with the value to subtract from each channel, or with one for all.
        std: a list of the same length, with the values to divide by. Each must be above 0.
        is_hwc: True takes the channels last. Pass False after `ToTensor` or `HWC2CHW`.

    Example:
        >>> import numpy as np
        >>> import feedline as fl
        >>> normalize = fl.vision.Normalize(mean=[128, 128, 128], std=[64, 64, 64])
        >>> normalize(np.array([[[0, 128, 192]]], np.uint8)).tolist()
        [[[-2.0, 0.0, 1.0]]]
    """

    pointwise = True
    fused_by = ImageKernel

    def __init__(self, mean: Sequence[float], std: Sequence[float], is_hwc: bool = True) -> None:
        self.mean = np.array([checks.number("mean", value) for value in checks.sequence("mean", mean)], np.float32)
        self.std = np.array([checks.positive("std", value) for value in checks.sequence("std", std)], np.float32)
        if len(self.mean) != len(self.std) or not len(self.mean):
            raise ValueError(f"mean and std need one value for each channel, but have {len(mean)} and {len(std)}")
        self.is_hwc = checks.boolean("is_hwc", is_hwc)

    def compute(self, image: Any) -> Array:
        pixels = as_pixels(image)
        channels = 1 if pixels.ndim == 2 else pixels.shape[-1 if self.is_hwc else -3]
        if len(self.mean) not in (1, channels):
            other_way = pixels.ndim > 2 and pixels.shape[-3 if self.is_hwc else -1] == len(self.mean)
            fix = f"pass is_hwc={not self.is_hwc}" if other_way else "give one mean for each channel"
            raise ValueError(f"it has {len(self.mean)} means, and got an image of shape {pixels.shape}; {fix}")
        shape = (-1,) if self.is_hwc or pixels.ndim == 2 else (-1, 1, 1)
        result = np.subtract(pixels, self.mean.reshape(shape), dtype=np.float32)
        result /= self.std.reshape(shape)
        return result

    def output_spec(self, spec: Spec) -> Spec:
        return Spec(spec.shape, _FLOAT32)


@shared_args(Normalize)
class NormalizePad(Normalize, builtin=True):
    """Applies `Normalize`, then adds one more channel of zeros.

    Args:
        mean, std: shared; see help().
        dtype: the type of the result, "float32" or "float16".
        is_hwc: shared; see help().
    """

    pointwise = False

    def __init__(
        self, mean: Sequence[float], std: Sequence[float], dtype: str = "float32", is_hwc: bool = True
    ) -> None:
        super().__init__(mean, std, is_hwc)
        self.dtype = np.dtype(checks.choice("dtype", checks.dtype("dtype", dtype).name, ["float32", "float16"]))

    def compute(self, image: Any) -> Array:
        pixels, axis = super().compute(image), -1 if self.is_hwc else -3
        if pixels.ndim == 2:
            pixels = np.expand_dims(pixels, axis)
        return np.concatenate([pixels, np.zeros_like(pixels.take([0], axis))], axis, dtype=self.dtype)

    def output_spec(self, spec: Spec) -> Spec:
        if spec.shape is None or len(spec.shape) < 2:
            return Spec(None, self.dtype)
        shape = list(spec.shape if len(spec.shape) > 2 else (*spec.shape, 1) if self.is_hwc else (1, *spec.shape))
        channels = shape[axis := -1 if self.is_hwc else -3]
        shape[axis] = channels and channels + 1
        return Spec(tuple(shape), self.dtype)


class LinearTransformation(Transform, builtin=True):
    """Flattens the image, subtracts `mean_vector`, multiplies by the square matrix, and restores the shape.

    With the right matrix this is ZCA whitening. The result is float32, or float64 if an argument is.

    Args:
        transformation_matrix: an array of shape (D, D), where D is the number of values in an image.
        mean_vector: an array of shape (D,), which is subtracted first.
    """

    def __init__(self, transformation_matrix: Array, mean_vector: Array) -> None:
        matrix, mean = np.asarray(transformation_matrix), np.asarray(mean_vector)
        if matrix.dtype.kind not in "iuf" or mean.dtype.kind not in "iuf":
            raise TypeError("transformation_matrix and mean_vector must be arrays of numbers")
        if mean.ndim != 1 or matrix.shape != mean.shape * 2:
            raise ValueError(
                f"transformation_matrix must be (D, D) and mean_vector (D,), not {matrix.shape} and {mean.shape}"
            )
        self.dtype: np.dtype[Any] = np.dtype(np.float64) if np.float64 in (matrix.dtype, mean.dtype) else _FLOAT32
        self.transposed: Array = np.array(matrix.T, self.dtype, order="C")
        self.mean: Array = mean.astype(self.dtype)

    def compute(self, image: Any) -> Array:
        pixels = as_pixels(image)
        if pixels.size != self.mean.size:
            raise ValueError(f"it needs {self.mean.size:,} values, and got shape {pixels.shape}; add Resize first")
        # BLAS would round differently with another number of threads.
        result: Array = np.einsum("ij,j->i", self.transposed, pixels.ravel().astype(self.dtype) - self.mean)
        return result.reshape(pixels.shape)

    def output_spec(self, spec: Spec) -> Spec:
        return Spec(spec.shape, self.dtype)


class HWC2CHW(Transform, builtin=True):
    """Moves the channels before the rows. An image without a channel axis stays as it is."""

    pointwise = True
    fused_by = ImageKernel

    def compute(self, image: Any) -> Array:
        pixels = as_pixels(image)
        return pixels if pixels.ndim == 2 else np.ascontiguousarray(np.moveaxis(pixels, -1, -3))

    def output_spec(self, spec: Spec) -> Spec:
        return Spec(_channels_first(spec.shape), spec.dtype)


class ToTensor(Transform, builtin=True):
    """Divides by 255 and moves the channels first. An image without a channel axis gets one.

    The result is a NumPy array. `loader(output="torch")` makes tensors of the batches.

    Args:
        output_type: the NumPy type of the result, or its name. It should be a float type, since the values lie from 0
            to 1.

    Example:
        >>> import numpy as np
        >>> import feedline as fl
        >>> fl.vision.ToTensor()(np.zeros((32, 48, 3), np.uint8)).shape
        (3, 32, 48)
    """

    pointwise = True
    fused_by = ImageKernel

    def __init__(self, output_type: Any = np.float32) -> None:
        self.output_type = checks.dtype("output_type", output_type)

    def compute(self, image: Any) -> Array:
        pixels = as_pixels(image)
        planes = pixels[None] if pixels.ndim == 2 else np.moveaxis(pixels, -1, -3)
        exact = np.float64 if self.output_type == np.float64 else np.float32
        result: Array = np.divide(planes, 255, dtype=exact, order="C")
        return result.astype(self.output_type, copy=False)

    def output_spec(self, spec: Spec) -> Spec:
        grey = spec.shape is not None and len(spec.shape) == 2
        return Spec((1, *(spec.shape or ())) if grey else _channels_first(spec.shape), self.output_type)
