from feedline.api.base import DatasetBase


class SequenceMethods(DatasetBase):
    pass
