from feedline.api.base import DatasetBase


class CompanionMethods(DatasetBase):
    pass
