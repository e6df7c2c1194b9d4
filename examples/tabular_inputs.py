"""A wide-and-deep model's inputs from a CSV file with the columns age, income, city, device and clicked.

python examples/tabular_inputs.py visits.csv
"""

import argparse
from pathlib import Path

import feedline as fl
from feedline import feature, transforms

NUMBERS = ["age", "income"]


def training_and_validation(file: Path, batch_size: int = 256) -> tuple[fl.Dataset, fl.Dataset]:
    types = {"age": "float32", "income": "float32", "clicked": "int64"}
    training, validation = fl.CSVDataset(file, shuffle=False, column_types=types).split([0.8, 0.2], seed=0)

    # Only the training rows decide the statistics.
    scalers = {
        name: [feature.FillMissing.fit(training, name), feature.Standardize.fit(training, name)] for name in NUMBERS
    }
    age_groups = [scalers["age"][0], feature.Bucketize.fit(training, "age", buckets=8)]
    cities = feature.CategoryLookup.fit(training, "city", unknown="(other)", top_k=1000)

    def inputs(rows: fl.Dataset) -> fl.Dataset:
        rows = rows.map(transforms.Duplicate(), "age", ["age", "age_group"]).map(age_groups, "age_group")
        for name, steps in scalers.items():
            rows = rows.map(steps, name)
        return (
            rows.map(feature.Stack(), NUMBERS, "dense")
            .map(feature.Cross(4096), ["age_group", "device"], "wide")
            .map(cities, "city")
            .project(["dense", "city", "wide", "clicked"])
            .batch(batch_size)
        )

    return inputs(training.shuffle()), inputs(validation)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    for name, dataset in zip(
        ["training", "validation"], training_and_validation(parser.parse_args().file), strict=True
    ):
        with dataset.loader(seed=0, as_dict=True) as loader:
            for batch in loader:
                print(name, {column: f"{values.dtype}{list(values.shape)}" for column, values in batch.items()})


if __name__ == "__main__":
    main()
