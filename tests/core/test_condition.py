import sys

from feedline.core.condition import Condition


def test_no_python_runs_between_the_lock_and_the_block():
    """Python delivers a KeyboardInterrupt only inside Python code."""
    condition, called = Condition(), []
    sys.setprofile(lambda frame, event, _: event == "call" and called.append(frame.f_code.co_name))
    with condition:
        held = condition._is_owned()
    sys.setprofile(None)
    assert (held, condition._is_owned(), called) == (True, False, [])
