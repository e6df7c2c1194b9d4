import numpy as np
import pytest

import feedline as fl


@pytest.mark.parametrize("stream", [False, True])
def test_the_longest_pipeline_runs_and_a_longer_one_is_refused_with_the_remedy(stream):
    dataset = (
        fl.GeneratorDataset(lambda: ((x,) for x in range(8)), "x") if stream else fl.NumpySlicesDataset(np.arange(8))
    )
    with pytest.raises(ValueError, match="500 steps in a row.*list of functions"):
        while True:
            longest, dataset = dataset, dataset.map(abs)
    loader = longest.loader(output="torch")
    assert sorted(x for (x,) in loader) == list(range(8))
    loader.load_state_dict(loader.state_dict())
    assert loader.explain().count("Map(") >= 497
