"""TorchData's DataPipes on feedline's engine. Write `import feedline.datapipes as dp`; torch is not needed."""

from feedline.datapipes import iter, map, utils
from feedline.datapipes.base import DataChunk, IterDataPipe, MapDataPipe, functional_datapipe

__all__ = ["DataChunk", "IterDataPipe", "MapDataPipe", "functional_datapipe", "iter", "map", "utils"]
