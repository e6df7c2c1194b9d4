"""Turns the failures of a pass into exceptions, or into entries of `loader.errors`."""

import contextlib
import math
import traceback

from feedline.core.chunk import Chunk, Failure
from feedline.core.errors import DataError, PipelineMistake, data_error, explain_error, is_machine_fault, warn
from feedline.deferred import file_of
from feedline.plan.batching import UnequalMembers
from feedline.runtime.origins import Origins

_WARNINGS_PER_EPOCH = 10
_LEAST_ROWS_FOR_A_SHARE = 100
_LEAST_FAILURES_OF_A_MISTAKE = 4
_MISTAKES = (NameError, NotImplementedError)
_LIKELY_MISTAKES = (TypeError, AttributeError, LookupError)


def can_skip(failure: Failure) -> bool:
    return not (failure.fatal or isinstance(failure.error, PipelineMistake) or is_machine_fault(failure.error))


class FailureLog:
    def __init__(self, origins: Origins, epoch: int, max_errors: float | None, sharded: bool) -> None:
        self._origins = origins
        self._sharded = sharded
        self._epoch = epoch
        self._max_errors = max_errors
        self.errors: list[DataError] = []

    def exception(self, failure: Failure, advice: str = "") -> BaseException:
        """What to raise. A fault of the machine keeps its own type, so that nobody blames the data."""
        error, sample = failure.error, self._origins.name(failure.origin)
        place = f"{sample} (row {failure.position:,} of epoch {self._epoch})"
        if (file := file_of(error)) is not None and file not in sample:
            place += f", after opening {file}"
        if is_machine_fault(error):
            error.add_note(f"Raised while {failure.operator} worked on {place}. The sample itself may be sound.")
            return error
        if isinstance(error, UnequalMembers):
            cause = error.template.format(*map(self._origins.name, error.members))
            return DataError(f"{failure.operator} failed in epoch {self._epoch}: {cause}.", failure.operator, sample)
        message = f"{failure.operator} failed on {place}: {explain_error(error)}.\n{advice}".rstrip()
        return data_error(message, failure.operator, sample, error)

    def _advice(self, failure: Failure, chunk: Chunk) -> str:
        """Skipping is no remedy for a mistake in the code, which would fail every sample."""
        error = failure.error
        if isinstance(error, _MISTAKES) or (failure.position == 0 and isinstance(error, _LIKELY_MISTAKES)):
            return ""
        kinds = {(other.operator, type(other.error)) for other in chunk.failures}
        all_alike = not len(chunk) and len(kinds) == 1 and len(chunk.failures) >= _LEAST_FAILURES_OF_A_MISTAKE
        if failure.position == 0 and all_alike:
            return "So did the samples after it, so look for the cause in the pipeline."
        # A rank that skips a sample falls out of step with the others.
        way, effect = ("replace", "put others in their place") if self._sharded else ("skip", "leave such samples out")
        listing = ", or run `feedline check` on the data to list them" if self._origins.in_files(failure.origin) else ""
        opening = "Pass" if failure.position else "No sample has loaded yet. If only some are bad, pass"
        return f'{opening} on_error="{way}" to the loader to {effect}{listing}.'

    def _allowed(self, rows: int) -> float:
        if self._max_errors is None:
            return math.inf
        if not 0 < self._max_errors < 1:
            return self._max_errors
        # Rounded, since 0.07 * 100 is a little more than 7.
        return math.ceil(round(self._max_errors * max(rows, _LEAST_ROWS_FOR_A_SHARE), 6))

    def report(self, failure: Failure, chunk: Chunk, on_error: str, advice: str | None) -> BaseException | None:
        """Records a failure of a chunk, and returns the exception if the pass must end. `advice` replaces the usual."""
        if not can_skip(failure):
            return self.exception(failure)
        if on_error == "raise":
            return self.exception(failure, advice or self._advice(failure, chunk))
        if len(self.errors) >= self._allowed(failure.position + 1):
            return self.exception(
                failure,
                f"That is more than max_errors={self._max_errors} in one epoch; loader.errors lists the others.",
            )
        error = self.exception(failure)
        assert isinstance(error, DataError)
        _forget_frames(error.__cause__)
        self.errors.append(error)
        if len(self.errors) <= _WARNINGS_PER_EPOCH:
            last = " Further ones are only listed in loader.errors." if len(self.errors) == _WARNINGS_PER_EPOCH else ""
            warn(f"{error} The sample was {'skipped' if on_error == 'skip' else 'replaced'}.{last}")
        return None


def _forget_frames(error: BaseException | None) -> None:
    """A kept traceback would keep its task's whole chunk alive. Its text stays, as a note."""
    if error is not None and error.__traceback__ is not None:
        with contextlib.suppress(AttributeError):  # A frozen dataclass takes no notes.
            error.add_note("".join(traceback.format_tb(error.__traceback__)))
        error.with_traceback(None)
        _forget_frames(error.__cause__ or error.__context__)
