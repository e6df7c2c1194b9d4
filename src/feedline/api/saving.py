from feedline.api.base import DatasetBase


class SavingMethods(DatasetBase):
    pass
