"""The policies to judge by: those of `-p`, and with `--watch` what the cluster has at this moment."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Final

from msgspec import Struct, field

from webhook.base.errors import ClusterError, InputError, Problem
from webhook.cluster.in_force import InForce, read_in_force
from webhook.cluster.policy_resources import as_document, list_resources, origin
from webhook.cluster.scope import WebhookScope
from webhook.documents import Document
from webhook.engine.mode import Mode
from webhook.loading.classify import identity_of
from webhook.loading.compile import compile_documents
from webhook.loading.load import ONLY_EXCEPTIONS, find_policies, one_set
from webhook.loading.loaded import Linted, Loaded
from webhook.reports.model import Gap

if TYPE_CHECKING:  # A run with no cluster saves importing the HTTP client.
    from webhook.cluster.client import Client
    from webhook.cluster.discovery import Discovery

#: The name of the gap for each reason to doubt what the webhook enforces.
IN_FORCE: Final = "in force"


class Installed(Struct):
    """What a cluster contributes to an audit or a check: its policies, and the scope of its webhook."""

    #: What the webhook enforces, if that was asked for and could be read.
    in_force: InForce | None = None
    #: The policy resources by origin, the oldest first.
    resources: Mapping[str, Document] = {}
    scope: WebhookScope = field(default_factory=WebhookScope)
    warnings: list[Problem] = []
    gaps: list[Gap] = []

    @property
    def mode(self) -> Mode:
        return self.in_force.mode if self.in_force else "enforce"

    @property
    def mutates(self) -> bool:
        """Whether to predict mutation: as the cluster has it where that is known, and else as the policies ask."""
        return self.in_force is None or not self.in_force.why_not_mutating


async def find_webhook(client: "Client", instance: str) -> tuple[InForce | None, list[str]]:
    """The cluster's one installation of Admit, or the one that is named, and any reasons to doubt what it enforces."""
    try:
        found = await read_in_force(client, instance)
    except ClusterError as error:
        return None, [f"cannot tell what the webhook enforces: {error}"]
    if len(found) > 1:
        names = ", ".join(each.name for each in found)
        raise InputError(Problem(f"this cluster has several Admit webhooks: {names}", "choose one with --instance"))
    return (found[0], found[0].doubts) if found else (None, [])


async def read_selected(
    client: "Client", discovery: "Discovery", instance: str, watch: Sequence[str], exception_namespaces: Sequence[str]
) -> Installed:
    """What `--watch` and `--instance` ask for. The webhook is looked for only if they name it."""
    if "admit" in watch or instance:
        return await read_installed(client, discovery, instance, watch, exception_namespaces)
    return Installed(resources=await _read_resources(client, watch, exception_namespaces))


async def read_installed(
    client: "Client", discovery: "Discovery", instance: str, watch: Sequence[str], exception_namespaces: Sequence[str]
) -> Installed:
    """The webhook's scope and, with `admit` in `watch`, its policies. Raises `ClusterError`."""
    webhook, doubts = await find_webhook(client, instance)
    installed = Installed(scope=WebhookScope(webhook.webhook, webhook.annotations) if webhook else WebhookScope())
    if webhook and (names := ", ".join(webhook.added_conditions)):
        message = f"Admit cannot evaluate the webhook's matchConditions ({names}), so it includes what they exclude"
        installed.warnings.append(Problem(message, level="warning"))
    if installed.scope.needs_labels and (namespaces := discovery.find("", "Namespace")):
        try:
            listed = await client.objects(namespaces, metadata_only=True)
            installed.scope.labels = {each["metadata"]["name"]: each["metadata"].get("labels", {}) for each in listed}
        except ClusterError as error:
            installed.gaps.append(Gap("data", "the labels that the webhook's namespaceSelector tests", str(error)))
    if "admit" in watch:
        if not (webhook or doubts):
            named = f" named {instance}" if instance else ""
            doubts = [f"this cluster has no Admit webhook{named}"]
        installed.gaps += [Gap("policy", IN_FORCE, doubt) for doubt in doubts]
    elif not webhook:
        installed.warnings += [Problem(f"{doubt}, so no namespace is left out", level="warning") for doubt in doubts]
    if "admit" in watch and webhook and webhook.setup:
        installed.in_force, installed.resources = webhook, webhook.resources
        watch = [each for each in watch if each != "admit"]
    installed.resources = {**installed.resources, **await _read_resources(client, watch, exception_namespaces)}
    return installed


async def _read_resources(
    client: "Client", watch: Sequence[str], exception_namespaces: Sequence[str]
) -> dict[str, Document]:
    """The policy resources by origin, oldest first. Raises `ClusterError`, as no verdict holds without them all."""
    found = await list_resources(client, watch, exception_namespaces)
    return {origin(obj): as_document(obj) for obj in found}


def select(
    names: Sequence[str],
    installed: Installed,
    skip_unsupported: bool,
    *,
    lints: bool = True,
    linted: Linted | None = None,
) -> tuple[Loaded, list[Gap]]:
    """Compiles the named files with the cluster's policies, and gives a gap for each resource that does not load.

    A file replaces the cluster's document of the same kind and name, which is how a change is proposed.
    With `lints`, the named files are linted, but for what `linted` knows already. The cluster's never are.
    """
    found = find_policies(names)
    files, last_good, mutation = one_set(found), {}, True
    replaced = set(map(identity_of, files))
    if (in_force := installed.in_force) and (setup := in_force.setup):
        files = [*(document for document in setup.documents() if identity_of(document) not in replaced), *files]
        last_good, skip_unsupported = in_force.last_good, skip_unsupported or setup.skip_unsupported
        mutation = setup.mutate
    kept = {key: document for key, document in installed.resources.items() if identity_of(document) not in replaced}
    loaded = compile_documents(
        files, resources=kept, last_good=last_good, skip_unsupported=skip_unsupported, mutation=mutation
    )
    loaded.warnings += found.warnings
    if lints and (own := loaded.own_policies(found.documents)):
        from webhook.lint.at_load import lint_at_load  # Bundled policies and Kyverno's save this import.

        loaded.warnings += lint_at_load(own, names, linted)
    if in_force and loaded.policies.mutating.rules and (why := in_force.why_not_mutating):
        installed.warnings.append(Problem(f"objects are judged as they are written, since {why}", level="warning"))
    gaps = []
    for key, error in loaded.errors.items():
        reason = f"does not load: {error.splitlines()[0]}"
        if key in loaded.accepted:
            message = f"{key} is in force in its last good version, as it {reason}"
            loaded.warnings.append(Problem(message, level="warning"))
        else:
            gaps.append(Gap("policy", key, reason))
    return loaded, gaps


def require_rules(loaded: Loaded, gaps: Sequence[Gap]) -> None:
    """Raises `InputError` if there is no rule to judge by, with all that may explain why."""
    if not loaded.policies.every_rule:
        help = ONLY_EXCEPTIONS if loaded.statuses else ""
        raise InputError(*loaded.warnings, *map(str, gaps), Problem("no policies", help))
