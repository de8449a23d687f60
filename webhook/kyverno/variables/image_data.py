"""The `imageRegistry` context entry: an image's manifest and config, from its registry."""

from msgspec import structs

from webhook.base.data import JSON
from webhook.documents.place import Place
from webhook.kube.image import DEFAULT_REGISTRY, parse_image, registry_named_by
from webhook.kyverno import model
from webhook.kyverno.credentials import explaining
from webhook.kyverno.errors import Unavailable, Unsupported
from webhook.kyverno.variables.scalars import to_text
from webhook.kyverno.variables.scope import NameScope, RuleState
from webhook.kyverno.variables.templates import Evaluate, ValueTemplate, bare_query


def refuse_insecure(credentials: model.Credentials, place: Place) -> None:
    if credentials.allow_insecure_registry:
        raise Unsupported(place.at("imageRegistryCredentials", "allowInsecureRegistry"), "allowInsecureRegistry")


def image_data(entry: model.ImageRegistry, scope: NameScope, place: Place) -> Evaluate:
    refuse_insecure(entry.image_registry_credentials, place)
    scope.needs.asks_registries = True
    reference = ValueTemplate(entry.reference, scope, place.at("reference"))
    query = bare_query(entry.jmes_path, scope, place.at("jmesPath"), detached=True) if entry.jmes_path else None
    # Whoever may write a Policy in one namespace must not choose the hosts that Admit contacts.
    named = not scope.namespace and (reference.constant or registry_named_by(entry.reference) is not None)

    def evaluate(state: RuleState) -> JSON:
        text = to_text(reference.evaluate(state))
        try:
            image = parse_image(text).normalized()
        except ValueError as error:
            raise Unavailable(str(error)) from None
        image = structs.replace(image, tag=None if image.digest else image.tag or "latest")
        with explaining(entry.image_registry_credentials):
            contents = state.request.lookups.images.contents(image, named)
        registry = "index.docker.io" if image.registry == DEFAULT_REGISTRY else image.registry
        data = {
            "image": text,
            "resolvedImage": f"{registry}/{image.repository}@{contents.digest}",
            "registry": registry,
            "repository": image.repository,
            "identifier": image.digest or image.tag,
            "manifestList": contents.index,
            "manifest": contents.manifest,
            "configData": contents.config,
        }
        return query.evaluate(state, data) if query else data

    return evaluate
