"""Makes changes in the YAML or JSON text of a file, so that only what must change does.

`layout/` tells where each value is written. `editor.py` chooses what to change, `block.py` and `flow.py` cut the text,
and `style.py` words what is new. `encoded.py` maps the cuts to the file's bytes, and `file.py` reads the result back.
"""

from webhook.documents.editing.encoded import Replacement
from webhook.documents.editing.file import Edited, EditError, edited
from webhook.documents.editing.write import obstacle, rewrite

__all__ = ["EditError", "Edited", "Replacement", "edited", "obstacle", "rewrite"]
