"""What code written for TorchData imports from `datapipes.utils`."""

from feedline.datapipes.decoders import basichandlers, imagehandler
from feedline.datapipes.streams import StreamWrapper

janitor = StreamWrapper.close_streams

__all__ = ["StreamWrapper", "basichandlers", "imagehandler", "janitor"]
