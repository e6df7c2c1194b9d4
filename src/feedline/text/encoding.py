"""Between arrays of bytes and arrays of text."""

from typing import Any

import numpy as np

from feedline.core.columns import Array
from feedline.io.text import known_encoding
from feedline.text.strings import many_strings, token_array


def to_str(array: Any, encoding: str = "utf8") -> Array:
    """Decodes bytes into text. What is text already stays as it is.

    Args:
        array: one byte string, or an array or list of them.
        encoding: the name of the encoding that the bytes are in, such as "utf8".

    Returns:
        An array of text, of the same shape.
    """
    items, codec = np.asarray(array, object), known_encoding(encoding)
    texts, _ = many_strings([item.decode(codec) if isinstance(item, bytes) else item for item in items.flat])
    return token_array(texts).reshape(items.shape)


def to_bytes(array: Any, encoding: str = "utf8") -> Array:
    """Encodes text into bytes.

    Args:
        array: one text, or an array or list of them.
        encoding: the name of the encoding to write, such as "utf8".

    Returns:
        An array of NumPy's byte strings, of the same shape.
    """
    (texts, shape), codec = many_strings(array), known_encoding(encoding)
    return np.array([text.encode(codec) for text in texts], np.bytes_).reshape(shape)
