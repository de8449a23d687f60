"""How much one input may ask of the reader. Each limit is far above what a cluster can store."""

import gc
from typing import Final

from webhook.data import JSON

MAX_FILE_BYTES: Final = 512 * 2**20
MAX_DEPTH: Final = 200
#: Aliases may add this many times a document's own size, up to `MAX_ALIAS_BYTES`.
MAX_ALIAS_RATIO: Final = 100
MAX_ALIAS_BYTES: Final = 16 * 2**20

TOO_DEEP: Final = f"nested more than {MAX_DEPTH} levels deep"


def depth_of(value: JSON) -> int:
    """How many maps and lists lie around the innermost value."""
    depth, level = 0, [value]
    # The referents of maps and lists are their members, so this goes down a level at a time at the speed of C.
    while level := gc.get_referents(*level):
        depth += 1
    return depth
