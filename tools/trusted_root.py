"""Refreshes the trusted root that ships with Admit, from the copy in the installed `sigstore` package.

    pip install --upgrade sigstore && python -m tools.trusted_root

The root is that of Sigstore's public instance, by the Sigstore Authors (Apache-2.0).
"""

from importlib import metadata
from pathlib import Path

from webhook.kube.signers import Trust
from webhook.registry.signatures.trust import trusted_root

SHIPPED = Path(__file__).parents[1] / "webhook/registry/signatures/trusted_root.json"
_IN_PACKAGE = "sigstore/_store/https%3A%2F%2Ftuf-repo-cdn.sigstore.dev/trusted_root.json"


def main() -> None:
    package = metadata.distribution("sigstore")
    text = package.locate_file(_IN_PACKAGE).read_text()
    root = trusted_root(Trust(root=text))
    SHIPPED.write_text(text)
    print(f"From sigstore {package.version}: {len(root.authorities)} authorities and {len(root.logs)} logs")


if __name__ == "__main__":
    main()
