"""The one guard on Admit's own Secrets. RBAC lets Admit read its CA's key, and policies borrow Admit's access."""

import posixpath
from typing import Final
from urllib.parse import unquote

from msgspec import Struct

from webhook.engine.lookups import Source

REFUSAL: Final = "policies may not read the Secrets of Admit's own namespace"


class OwnSecrets(Struct, frozen=True):
    #: Empty if Admit keeps no Secret, and then nothing is refused.
    namespace: str

    def reached_by(self, path: str) -> bool:
        """Whether a path on the API server leads to them, however it is escaped."""
        return bool(self.namespace) and f"/namespaces/{self.namespace}/secrets" in posixpath.normpath(unquote(path))

    def include(self, source: Source) -> bool:
        """Whether a source that a rule declares names them."""
        is_secret = (source.group, source.kind) == ("", "Secret")
        return is_secret and self.reached_by(f"/api/v1/namespaces/{source.namespace}/secrets")
