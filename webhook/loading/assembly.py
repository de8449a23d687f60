"""Goes once audit calls `compile_documents`."""

from collections.abc import Mapping, Sequence

from webhook.documents import Document
from webhook.loading.compile import Loaded, compile_documents

Assembly = Loaded


def assemble(files: Sequence[Document], resources: Mapping[str, Document], before: Loaded, skip: bool) -> Loaded:
    return compile_documents(files, resources=resources, last_good=before.accepted, skip_unsupported=skip)
