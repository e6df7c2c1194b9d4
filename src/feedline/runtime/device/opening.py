"""From the argument `device=` to what copies there."""

from typing import Any

from feedline.core.errors import require
from feedline.runtime.device.cuda import CudaDevice
from feedline.runtime.device.transfer import Device


def open_device(name: Any) -> Device:
    torch = require("torch", "torch", "device=")
    if isinstance(name, bool) or not isinstance(name, str | int | torch.device):
        raise TypeError(f'device must be a torch device or its name, such as "cuda:0", not {name!r}')
    try:
        place = torch.device("cuda", name) if isinstance(name, int) else torch.device(name)
    except RuntimeError:
        raise ValueError(f'device must be a torch device or its name, such as "cuda:0", not {name!r}') from None
    if place.type == "cuda":
        count = torch.cuda.device_count()
        if (place.index or 0) >= count:
            raise ValueError(f"device is {name!r}, but torch finds {count or 'no'} CUDA device{'s' * (count != 1)}")
        return CudaDevice(torch, place)
    try:
        torch.empty(0, device=place)
    except (AssertionError, ImportError, RuntimeError) as error:
        raise ValueError(f"device is {name!r}, which torch cannot use here") from error
    return Device(torch, place)
