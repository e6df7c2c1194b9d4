"""Deferred images: Pillow calls in users' sample code, run on our kernels with Pillow's own bytes.

Inside a `Deferring` block, loading a JPEG only reads and checks the file. Crops, resizes and flips are recorded, and
the first call that needs pixels decodes the region that is left. Three rules keep this from showing:

- Images keep their classes. Only their pixel storage is a stand-in, and any call that we do not know swaps it for
  Pillow's own before it starts.
- Only a file that cannot fail is deferred. Pillow loads every other one at once, so errors are raised where they were.
- When the block ends, the images that are still alive get their pixels, and Pillow gets its functions back.
"""

from feedline.deferred.block import Deferring as Deferring
from feedline.deferred.block import Visits as Visits
from feedline.deferred.block import expect_images as expect_images
from feedline.deferred.state import current as current
from feedline.deferred.state import file_of as file_of
from feedline.deferred.state import with_file as with_file
from feedline.deferred.tally import Tally as Tally
from feedline.deferred.tally import summary as summary
