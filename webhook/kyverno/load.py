"""From a document of Kyverno's API groups to the engine's rules, with what is wrong and what was left out."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Final, TypeVar

from msgspec import Struct, structs

from webhook.base.data import JSON, Object, Path, dig
from webhook.base.errors import InputError, Problem
from webhook.base.text import closest
from webhook.documents import Document
from webhook.documents.place import Place
from webhook.engine.mutator import Mutator
from webhook.engine.rule import SEVERITIES, PolicyInfo, Rule
from webhook.kube.glob import compile_globs
from webhook.kyverno import autogen, model
from webhook.kyverno.errors import Unsupported
from webhook.kyverno.exceptions import KyvernoException, RuleException
from webhook.kyverno.host import WEBHOOK, Host
from webhook.kyverno.rules import PolicySettings, lower_rule, stop_at_first_verdict
from webhook.kyverno.support import MATCH_CONDITIONS, unsupported_in, without_unset
from webhook.kyverno.validate.actions import PolicyActions, RuleActions
from webhook.kyverno.variables.scope import NameScope, RuleNeeds
from webhook.policy.blanks import refuse_blanks

_VERSIONS: Final = {
    "ClusterPolicy": ("kyverno.io/v1", "kyverno.io/v2beta1"),
    "Policy": ("kyverno.io/v1", "kyverno.io/v2beta1"),
    "PolicyException": ("kyverno.io/v2", "kyverno.io/v2beta1", "kyverno.io/v2alpha1"),
}
_NOTE: Final = "policies.kyverno.io/"
_Source = TypeVar("_Source", bound=model.AnyRule)


class Lowered(Struct):
    """What became of one document."""

    kind: str
    name: str
    file: str
    line: int
    #: The rules that run, generated ones included. A policy with a problem has none.
    rules: list[Rule] = []
    mutators: list[Mutator] = []
    #: Set if the document is a sound PolicyException.
    exception: KyvernoException | None = None
    problems: list[Problem] = []
    #: A problem for each feature that Admit does not run.
    unsupported: list[Problem] = []
    #: For each rule that was left out, the features to blame. The name is empty if it is the whole document.
    left_out: dict[str, list[str]] = {}
    #: False if its failures are reported as `warn`.
    scored: bool = True
    #: For a policy: the names by which an exception can call it, and the exceptions that were compiled into it.
    aliases: tuple[str, ...] = ()
    embedded: list[KyvernoException] = []

    def named_by(self, exceptions: Sequence[KyvernoException]) -> list[KyvernoException]:
        """Those of the exceptions that name a rule of this policy."""
        return [each for each in exceptions if each.rule_globs(self.aliases)]

    def report(self, error: Unsupported | InputError, rule: str = "") -> None:
        subject = f'{self.kind} "{self.name}"' + (f', rule "{rule}"' if rule else "")
        if isinstance(error, Unsupported):
            self.unsupported.append(error.place.problem(f"{subject}: {error.feature} is not supported"))
            self.left_out.setdefault(rule, []).append(error.feature)
        else:
            self.problems += [structs.replace(each, message=f"{subject}: {each.message}") for each in error.problems]


def lower_document(document: Document, exceptions: Sequence[KyvernoException] = (), host: Host = WEBHOOK) -> Lowered:
    """Compile a policy, with those of `exceptions` that name it, or check an exception."""
    value, place = without_unset(document.value), Place(document)
    kind, api_version = str(value.get("kind")), str(value.get("apiVersion"))
    lowered = Lowered(kind, _name_of(value), document.file, document.line)
    try:
        if api_version not in _VERSIONS.get(kind, ()):
            raise _other_kind(kind, api_version, place)
        if host.is_webhook:
            refuse_blanks(document, partial(_widens, value))
        if kind == "PolicyException":
            exception = KyvernoException(place.convert(value, model.PolicyException), place)
            RuleException(exception, NameScope(RuleNeeds(), WEBHOOK))  # Raises for any mistake in it.
            lowered.exception = exception
        else:
            rules = _lower_policy(value, place, exceptions, host, lowered)
            if not lowered.problems:
                lowered.rules = [each for each in rules if not isinstance(each, Mutator)]
                lowered.mutators = [each for each in rules if isinstance(each, Mutator)]
    except (Unsupported, InputError) as error:
        lowered.report(error)
    return lowered


def _widens(document: Object, path: Path) -> bool:
    """Whether a blank value at `path` makes a filter match more. A filter with no other test matches nothing."""
    start = 4 if path[1:2] == ("rules",) else 2
    if len(path) <= start or path[start - 1] not in ("match", "exclude"):
        return path == ("spec", "conditions")
    block = dig(document, path[: start + 2] if path[start] in ("any", "all") else path[:start])
    return type(block) is dict and any(block.values()) and path[-1] not in ("any", "all")


def _other_kind(kind: str, api_version: str, place: Place) -> InputError | Unsupported:
    """A typo in a supported kind is a problem, so that `--skip-unsupported` cannot drop the policy."""
    is_cel = api_version.startswith("policies.")
    if kind in _VERSIONS and not is_cel:
        return place.at("apiVersion").error(f'unknown apiVersion "{api_version}"', f"write {_VERSIONS[kind][0]}")
    if kind not in _VERSIONS and (meant := closest(kind, _VERSIONS, 0.85)):
        return place.at("kind").error(f'unknown kind "{kind}"', f'did you mean "{meant}"?')
    feature = f"the kind {kind} of {api_version}"
    return Unsupported(place.at("kind"), f"{feature} (CEL)" if is_cel else feature)


def _name_of(value: Object) -> str:
    name, namespace = (str(dig(value, ("metadata", key)) or "") for key in ("name", "namespace"))
    return f"{namespace or 'default'}/{name}" if value.get("kind") == "Policy" else name


def _lower_policy(
    value: Object, place: Place, exceptions: Sequence[KyvernoException], host: Host, lowered: Lowered
) -> list[Rule]:
    """The rules that can run. The problems of the others are reported to `lowered`."""
    if dig(value, MATCH_CONDITIONS):
        raise Unsupported(place.at(*MATCH_CONDITIONS), "webhookConfiguration.matchConditions (CEL)")
    policy, rules_place = place.convert(value, model.Policy), place.at("spec", "rules")
    spec, metadata, name = policy.spec, policy.metadata, lowered.name
    if not spec.rules:
        raise rules_place.error("there are no rules")
    lowered.scored = metadata.annotations.get(_NOTE + "scored") != "false"
    # Only a cluster puts a Policy that has no namespace in `default`.
    lowered.aliases = (name,) if metadata.namespace else (name, metadata.name) if host.is_webhook else (metadata.name,)
    lowered.embedded = lowered.named_by(exceptions)
    named = [(each, compile_globs(each.rule_globs(lowered.aliases))) for each in lowered.embedded]
    settings = PolicySettings(_info(policy, lowered), spec, name.rpartition("/")[0], named, host)
    # Unsupported rules count here too, since Kyverno decides autogen for the policy as a whole.
    blocks = [(n, key, raw[key]) for n, raw in enumerate(spec.rules) for key in ("match", "exclude") if key in raw]
    matches = [rules_place.at(n, key).convert(block, model.Match) for n, key, block in blocks]
    annotation = metadata.annotations.get(autogen.ANNOTATION)
    controllers = autogen.controllers_for(matches, annotation, place)
    if any(map(autogen.forbids_generating, spec.rules)):
        controllers = []
    actions = PolicyActions(spec, host, place.at("spec"))
    written: list[Rule] = []
    generated: list[Rule] = []
    names: set[str] = set()

    def add(source: _Source, raw: Object, lower: Callable[..., Rule | list[Rule]]) -> None:
        names.add(source.name)
        for variant, kinds in ((source, []), *autogen.generate(source, raw, controllers)):
            made = lower(variant, only=kinds)
            for rule in made if isinstance(made, list) else [made]:
                rule.derived_from = source.name if kinds else ""
                (generated if kinds else written).append(rule)

    for index, raw in enumerate(spec.rules):
        rule_place, label = rules_place.at(index), str(raw.get("name", index))
        refused = list(unsupported_in(raw, rule_place, host))
        for each in refused:
            lowered.report(each, label)
        if refused:
            continue
        try:
            if label in names:
                raise rule_place.at("name").error("another rule has this name")
            if "verifyImages" in raw:
                from webhook.kyverno.images.model import ImageRule  # Few policies need these, or cryptography.
                from webhook.kyverno.images.rule import lower_image_rule

                verifying = partial(lower_image_rule, policy=settings, place=rule_place)
                add(rule_place.convert(raw, ImageRule), raw, verifying)
            elif "mutate" in raw:
                from webhook.kyverno.mutate.rule import lower_mutator  # Policies that only validate need none of it.

                lower = partial(lower_mutator, policy=settings, place=rule_place)
                add(rule_place.convert(raw, model.MutateRule), raw, lower)
            else:
                source = rule_place.convert(raw, model.Rule)
                own = RuleActions(actions, source.validate, host, rule_place.at("validate"))
                add(source, raw, partial(lower_rule, policy=settings, actions=own, place=rule_place))
        except (Unsupported, InputError) as error:
            lowered.report(error, label)
    # A policy read back from an old cluster holds its generated rules, which the fresh ones replace.
    rules = [rule for rule in written if not (generated and rule.name.startswith("autogen-"))] + generated
    if spec.apply_rules == "One":
        stop_at_first_verdict([each for each in rules if not isinstance(each, Mutator)], host)
    return rules


def _info(policy: model.Policy, lowered: Lowered) -> PolicyInfo:
    notes, keys = policy.metadata.annotations, ("description", "category", "severity")
    description, category, severity = (str(notes.get(_NOTE + key, "")) for key in keys)
    description, severity = " ".join(description.split()), severity if severity in SEVERITIES else "medium"
    allows_deletion = not any(_has_deny(rule.get("validate")) for rule in policy.spec.rules)
    return PolicyInfo(lowered.name, description, severity, category, lowered.file, lowered.line, allows_deletion)


def _has_deny(body: JSON) -> bool:
    loops = dig(body, ("foreach",))
    return dig(body, ("deny",)) is not None or (type(loops) is list and any(map(_has_deny, loops)))
