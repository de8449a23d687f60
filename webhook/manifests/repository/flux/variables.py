"""A Kustomization's `postBuild`: which variables it has, and which objects they go into."""

from functools import cached_property

from msgspec import Struct

from webhook.base.text import as_text
from webhook.documents import Chunk
from webhook.manifests.forms.placeholders import FLUX_SWITCH, is_exempt
from webhook.manifests.manifest import Manifest
from webhook.manifests.repository.flux.data import find_data, holds_no_secret, is_made
from webhook.manifests.repository.flux.envsubst import expand
from webhook.manifests.repository.flux.objects import is_encrypted
from webhook.manifests.repository.flux.specs import PostBuild
from webhook.manifests.repository.model import Deployed


class Substitution(Struct, frozen=True, dict=True):
    """Puts variables into the text of one object."""

    #: Each name and value. An unknown value is `${NAME}`.
    variables: frozenset[tuple[str, str]]
    #: False if the cluster may hold more variables.
    complete: bool = True

    def __call__(self, text: str) -> str:
        if "$" not in text:
            return text
        if FLUX_SWITCH in text and any(is_exempt(each.value) for each in Chunk(text, "").documents()):
            return text
        return expand(text, self._look_up)

    @cached_property
    def _values(self) -> dict[str, str]:
        return dict(self.variables)

    def _look_up(self, name: str) -> str | None:
        return self._values.get(name, None if self.complete else _unknown(name))


def substitution_of(post_build: PostBuild, owner: Manifest, deployed: Deployed) -> Substitution | None:
    """None if Flux would substitute nothing."""
    variables: dict[str, str] = {}
    complete = True
    for reference in post_build.substitute_from:
        if found := find_data(reference, owner, deployed):
            for name, value in found[1].items():
                hidden = value is None or (reference.kind == "Secret" and not holds_no_secret(value))
                variables[name] = _unknown(name) if hidden else as_text(value)
            continue
        complete = False
        # One that exists can override any variable. An optional one that nothing here makes leaves them in force.
        if not reference.optional or (variables and is_made(reference, owner, deployed)):
            variables.clear()
    for name, inline in post_build.substitute.items():
        variables[name] = _unknown(name) if is_encrypted(inline) else as_text(inline)
    if complete and not variables and post_build.substitute_strategy != "Always":
        return None
    return Substitution(frozenset((name, value.replace("\n", "")) for name, value in variables.items()), complete)


def _unknown(name: str) -> str:
    return f"${{{name}}}"
