"""The `Dataset` methods that hand it to another front end. They hold the only imports that point up."""

from typing import Any

from feedline.api.base import DatasetBase
from feedline.core.errors import require


class ExportingMethods(DatasetBase):
    def to_torch(self) -> Any:
        """A torch dataset for torch's own DataLoader. Each row arrives once, for any worker count."""
        require("torch", "torch", "to_torch()")
        from feedline.torch.adapter import PlanDataset

        return PlanDataset(self._plan)

    def to_datapipe(self) -> Any:
        """An `IterDataPipe` of this dataset's rows."""
        from feedline.datapipes.crossing import DatasetPipe

        return DatasetPipe(self._plan)
