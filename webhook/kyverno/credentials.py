"""`imageRegistryCredentials`. Admit may read no Secrets, so it tells the user how to hand over the same credentials."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Final

from webhook.engine.lookups import CallFailed
from webhook.kyverno.model import Credentials

#: How the failure begins when a registry wants other credentials.
_REFUSED: Final = "not allowed to pull "


def advice_on(credentials: Credentials) -> str:
    """What to set so that Admit has these credentials. Empty if there are none."""
    steps = []
    if credentials.secrets:
        names = ", ".join(credentials.secrets)
        steps.append(
            f"for the Secrets ({names}), list copies in Admit's namespace in the chart's registries.pullSecrets"
        )
    if credentials.providers:
        names = ", ".join(credentials.providers)
        steps.append(f"for the providers ({names}), set the chart's registries.credentialHelpers")
    return "; ".join([*steps, "outside a cluster, use docker login"]) if steps else ""


@contextmanager
def explaining(credentials: Credentials) -> Iterator[None]:
    """Add the advice to a registry's refusal."""
    try:
        yield
    except CallFailed as failure:
        if str(failure).startswith(_REFUSED) and (advice := advice_on(credentials)):
            raise CallFailed(f"{failure}. Admit does not read imageRegistryCredentials: {advice}") from None
        raise
