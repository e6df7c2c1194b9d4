"""What can still be read of a compressed file that is cut short or damaged."""

import contextlib
import io
from typing import cast

from feedline.core.errors import PipelineMistake
from feedline.io.compression import open_content
from feedline.io.files import File

_STEP = 512


def sound_content(file: File, compression: str, offset: int) -> bytes:
    """The content from `offset` up to the damage. A read that fails gives nothing, so these are small, and aligned."""
    pieces, position, start = [], 0, offset - offset % _STEP
    with contextlib.closing(cast(io.BufferedReader, open_content(file, 0, compression))) as stream:
        try:
            while position < start and (piece := stream.read1(min(start - position, 2**20))):
                position += len(piece)
            while piece := stream.read1(_STEP):
                pieces.append(piece)
        except ValueError as error:
            if isinstance(error, PipelineMistake):
                raise
    return b"".join(pieces)[offset - start :]
