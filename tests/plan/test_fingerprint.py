import json

import numpy as np
import pytest

from tests.support.plans import numbers


def test_a_state_saved_where_numpy_names_no_ufuncs_resumes_but_not_with_another_function():
    def loader(function):
        return numbers(6).map(function).loader(seed=0)

    first = loader(np.negative)
    rows = iter(first)
    next(rows)
    state = json.loads(json.dumps(first.state_dict()).replace("negative", "ufunc"))
    assert "ufunc" in str(state["plan"])
    resumed = loader(np.negative)
    resumed.load_state_dict(state)
    assert [int(x) for x, _ in resumed] == [int(x) for x, _ in rows] != []
    with pytest.raises(ValueError, match="another pipeline"):
        loader(np.ravel).load_state_dict(state)
