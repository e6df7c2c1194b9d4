"""Operators for the columns of a table. Those that need statistics have `fit(dataset, column)`."""

from feedline.feature.categories import CategoryLookup, Cross, HashBucket
from feedline.feature.missing import FillMissing
from feedline.feature.scaling import Bucketize, MinMaxScale, Standardize
from feedline.feature.stacking import Stack

__all__ = ["Bucketize", "CategoryLookup", "Cross", "FillMissing", "HashBucket", "MinMaxScale", "Stack", "Standardize"]
