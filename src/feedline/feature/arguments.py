"""The explanations of the parameters that the `fit` methods share."""

FITTING = {
    "dataset": "the `Dataset` to learn from. It is read now, so pass only the training split.",
    "column": "the name of the column whose values are read.",
}
