"""Reads the safetensors stream as the manual describes it, with the real safetensors library."""

import itertools
import json
import math
import struct

import numpy as np
import safetensors.numpy


def frames(stream):
    """The metadata and the tensors of each frame."""
    while stream:
        size, header = struct.unpack_from("<QQ", stream)
        file, stream = stream[8 : 8 + size], stream[8 + size :]
        yield json.loads(file[8 : 8 + header])["__metadata__"], safetensors.numpy.load(file)


def value_of(layout, tensors):
    match layout:
        case None:
            return None
        case {"kind": "numbers", "data": data, "original_type": original}:
            return tensors[data].view(original)[..., 0] if "complex" in original else tensors[data].view(original)
        case {"kind": "numbers", "data": data}:
            return tensors[data]
        case {"kind": "text" | "bytes" as kind, "data": data, "offsets": offsets, "shape": shape}:
            items = [tensors[data][start:stop].tobytes() for start, stop in itertools.pairwise(tensors[offsets])]
            return np.array([item.decode() for item in items] if kind == "text" else items, object).reshape(shape)
        case {"kind": "ragged", "values": values, "shapes": shapes}:
            pieces = np.split(value_of(values, tensors), np.cumsum([math.prod(shape) for shape in tensors[shapes]]))
            members = map(np.reshape, pieces, tensors[shapes])
            present = tensors[layout["present"]] if "present" in layout else [True] * len(tensors[shapes])
            return [next(members) if there else None for there in present]
        case {"kind": "list", "items": items}:
            return [value_of(item, tensors) for item in items]
        case {"kind": "record", "fields": fields}:
            return {name: value_of(field, tensors) for name, field in fields}
    raise AssertionError(layout)


def columns_of(metadata, tensors):
    return value_of({"kind": "record", "fields": json.loads(metadata["__columns__"])}, tensors)
