import inspect

import pytest

from feedline.core.docstrings import shared_args


def test_each_name_gets_an_entry_and_the_rest_stays():
    @shared_args({"size": "the side,\n            in pixels.", "prob": "a chance.", "unused": "never shown."})
    class Crop:
        """Crops.

        Args:
            own: its own.
            size, prob: shared; see help().
        """

    assert inspect.getdoc(Crop).splitlines()[2:] == [
        "Args:",
        "    own: its own.",
        "    size: the side,",
        "        in pixels.",
        "    prob: a chance.",
    ]


def test_another_docstring_lends_its_entries():
    def origin():
        """Resizes.

        Args:
            size: the side. Note
                this: it is in pixels.
            prob: a chance.

        Returns:
            size: not this one.
        """

    @shared_args(origin)
    def borrower():
        """Crops.

        Args:
            size: shared; see help().
        """

    assert inspect.getdoc(borrower).endswith("Args:\n    size: the side. Note\n        this: it is in pixels.")


def test_a_name_without_an_explanation_fails_at_import():
    with pytest.raises(KeyError, match="sise"):

        @shared_args({"size": "the side."})
        def crop():
            """Crops.

            Args:
                sise: shared; see help().
            """
