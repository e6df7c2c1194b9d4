"""The execution tree: cursors that hold every position, and executors that run pure tasks for them.

The front ends see only the names here. `table.py` says how each node runs.
"""

from feedline.runtime.cache.key import cache_key as cache_key
from feedline.runtime.counting import rows_in_epoch as rows_in_epoch
from feedline.runtime.device.opening import open_device as open_device
from feedline.runtime.device.transfer import Device as Device
from feedline.runtime.device.transfer import DeviceStep as DeviceStep
from feedline.runtime.device.transfer import Unmixed as Unmixed
from feedline.runtime.epochs import SEED_BITS as SEED_BITS
from feedline.runtime.epochs import EpochCounter as EpochCounter
from feedline.runtime.epochs import choose_seed as choose_seed
from feedline.runtime.passes import Deliver as Deliver
from feedline.runtime.passes import Passes as Passes
from feedline.runtime.passes import Purpose as Purpose
from feedline.runtime.program import Program as Program
from feedline.runtime.seeking import records_of as records_of
from feedline.runtime.settings import EXECUTORS as EXECUTORS
from feedline.runtime.settings import ON_ERROR as ON_ERROR
from feedline.runtime.settings import Settings as Settings
from feedline.runtime.state.checkpoint import CheckpointFormat as CheckpointFormat
from feedline.runtime.state.checkpoint import in_released_order as in_released_order
from feedline.runtime.state.checkpoint import is_state_of as is_state_of
from feedline.runtime.state.checkpoint import merge_states as merge_states
from feedline.runtime.state.forms import fits as fits
from feedline.runtime.stats.explain import explain as explain
from feedline.runtime.stats.statistics import Statistics as Statistics
from feedline.runtime.stats.statistics import gather as gather
from feedline.runtime.stream.cursor import LostBatch as LostBatch
from feedline.runtime.stream.pooled import on_threads as on_threads
from feedline.runtime.workers.base import WorkerLost as WorkerLost
