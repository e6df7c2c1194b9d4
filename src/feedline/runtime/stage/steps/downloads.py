"""The step that begins with a `ReadFile` whose paths may be URLs."""

from collections.abc import Iterable

from feedline.core.chunk import Chunk
from feedline.io import fetching
from feedline.plan.rowwise import Op
from feedline.runtime.stage.steps.apply import Apply
from feedline.runtime.stage.task import Env
from feedline.transforms.files import ReadFile


def downloads(op: Op) -> bool:
    return type(op.transform) is ReadFile and op.transform.takes_urls


class ApplyToUrls(Apply):
    fetches = True

    def remote_ranges(self, chunk: Chunk) -> Iterable[fetching.Range]:
        transform = self.ops[0].transform
        assert isinstance(transform, ReadFile)
        return transform.remote_ranges(chunk.columns[self.keep])

    def __call__(self, chunk: Chunk, env: Env) -> Chunk:
        with fetching.claiming(self.remote_ranges(chunk)):
            return super().__call__(chunk, env)
