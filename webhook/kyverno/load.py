"""From the documents of Kyverno's API groups to the engine's rules, with what is wrong and what was left out."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Final

from msgspec import Struct, structs

from webhook.base.data import JSON, Object, Path, dig
from webhook.base.errors import InputError, Problem
from webhook.base.text import closest
from webhook.documents import Document
from webhook.engine.exceptions import EmbeddedException
from webhook.engine.finding import Finding
from webhook.engine.indirect import label_subresources
from webhook.engine.policy_set import guarded
from webhook.engine.request import Request
from webhook.engine.rule import Check, KindPattern, PolicyInfo, Rule
from webhook.kyverno import autogen, model
from webhook.kyverno.actions import Actions
from webhook.kyverno.errors import Invalid, Unsupported
from webhook.kyverno.exceptions import compile_exception, describe_exception
from webhook.kyverno.rules import Setting, lower_rule
from webhook.kyverno.schema import convert_part
from webhook.kyverno.support import MATCH_CONDITIONS, unsupported_in, without_unset
from webhook.policy.blanks import refuse_blanks

_VERSIONS: Final = {
    "ClusterPolicy": ("kyverno.io/v1", "kyverno.io/v2beta1"),
    "Policy": ("kyverno.io/v1", "kyverno.io/v2beta1"),
    "PolicyException": ("kyverno.io/v2", "kyverno.io/v2beta1", "kyverno.io/v2alpha1"),
}
_SEVERITIES: Final = ("critical", "high", "medium", "low", "info")
_NOTE: Final = "policies.kyverno.io/"


class Status(Struct):
    """What became of one document."""

    kind: str
    name: str
    file: str
    line: int
    #: The rules that run, generated ones included.
    rules: list[Rule] = []
    #: For each rule that was left out, the features to blame. The name is empty if it is the whole document.
    left_out: dict[str, list[str]] = {}
    problems: list[Problem] = []
    #: False if its failures are reported as `warn`.
    scored: bool = True


class Lowered(Struct):
    rules: list[Rule] = []
    problems: list[Problem] = []
    unsupported: list[Problem] = []
    exceptions: list[EmbeddedException] = []
    #: One for each document, exceptions first.
    statuses: list[Status] = []


def lower(documents: Iterable[Document], testing: bool = False) -> Lowered:
    """A policy with a problem gives no rules. `testing` is for rules that will run in a `TestValues` lookups."""
    lowered = Lowered()
    exceptions: dict[str, list[model.PolicyException]] = {}
    places: dict[str, Status] = {}
    for document in sorted(documents, key=lambda document: dig(document.value, ("kind",)) != "PolicyException"):
        value = without_unset(document.value)
        kind, api_version = str(value.get("kind")), str(value.get("apiVersion"))
        status = Status(kind, _name_of(value), document.file, document.line)
        lowered.statuses.append(status)
        loading = _Loading(document, status, lowered)
        try:
            if api_version not in _VERSIONS.get(kind, ()):
                raise _other_kind(kind, api_version)
            if not testing:
                refuse_blanks(document, partial(_widens, value))
            if kind == "PolicyException":
                exception = convert_part(value, model.PolicyException, document)
                compile_exception(exception)
                lowered.exceptions.append(describe_exception(exception))
                for name in {entry.policy_name for entry in exception.spec.exceptions}:
                    exceptions.setdefault(name, []).append(exception)
            elif (first := places.setdefault(status.name, status)) is not status and not testing:
                raise Invalid(("metadata", "name"), "the name is taken", f"see {first.file}:{first.line}")
            else:
                rules = loading.policy(value, exceptions, testing)
                if not status.problems:
                    lowered.rules += rules
                    status.rules = rules
        except (Invalid, InputError) as error:
            loading.report(error)
    return lowered


def _widens(document: Object, path: Path) -> bool:
    """Whether a blank there takes a condition out of a filter that has others. A filter with none matches nothing."""
    start = 4 if path[1:2] == ("rules",) else 2
    if len(path) <= start or path[start - 1] not in ("match", "exclude"):
        return path == ("spec", "conditions")
    block = dig(document, path[: start + 2] if path[start] in ("any", "all") else path[:start])
    return type(block) is dict and any(block.values()) and path[-1] not in ("any", "all")


def _other_kind(kind: str, api_version: str) -> Invalid:
    """A slip in a supported kind is a mistake, so that `--skip-unsupported` cannot drop the policy."""
    if kind in _VERSIONS and not api_version.startswith("policies."):
        return Invalid(("apiVersion",), f'unknown apiVersion "{api_version}"', f"write {_VERSIONS[kind][0]}")
    if kind not in _VERSIONS and (meant := closest(kind, _VERSIONS, 0.85)):
        return Invalid(("kind",), f'unknown kind "{kind}"', f'did you mean "{meant}"?')
    return Unsupported(("kind",), f"the kind {kind} of {api_version}" + " (CEL)" * api_version.startswith("policies."))


def _name_of(value: Object) -> str:
    name, namespace = (str(dig(value, ("metadata", key)) or "") for key in ("name", "namespace"))
    return f"{namespace or 'default'}/{name}" if value.get("kind") == "Policy" else name


class _Loading(Struct):
    document: Document
    status: Status
    lowered: Lowered

    def report(self, error: Invalid | InputError, rule: str = "") -> None:
        status = self.status
        subject = f'{status.kind} "{status.name}"' + (f', rule "{rule}"' if rule else "")
        if isinstance(error, Unsupported):
            message = f"{subject}: {error.message} is not supported"
            self.lowered.unsupported.append(self.document.problem(error.path, message))
            status.left_out.setdefault(rule, []).append(error.message)
        else:
            found = (
                [self.document.problem(error.path, error.message, error.help)]
                if isinstance(error, Invalid)
                else error.problems
            )
            problems = [structs.replace(each, message=f"{subject}: {each.message}") for each in found]
            self.lowered.problems += problems
            status.problems += problems

    def policy(self, value: Object, exceptions: dict[str, list[model.PolicyException]], testing: bool) -> list[Rule]:
        if dig(value, MATCH_CONDITIONS):
            raise Unsupported(MATCH_CONDITIONS, "webhookConfiguration.matchConditions (CEL)")
        policy = convert_part(value, model.Policy, self.document)
        if not policy.spec.rules:
            raise Invalid(("spec", "rules"), "there are no rules")
        notes, name = policy.metadata.annotations, self.status.name
        self.status.scored = notes.get(_NOTE + "scored") != "false"
        aliases = (name,) if policy.metadata.namespace else (name, policy.metadata.name)
        if testing and not policy.metadata.namespace:
            # Only a cluster puts such a Policy in `default`.
            aliases = (policy.metadata.name,)
        named = list({id(each): each for alias in aliases for each in exceptions.get(alias, ())}.values())
        setting = Setting(self._info(policy), policy.spec, name.rpartition("/")[0], aliases, named, testing)
        controllers = autogen.controllers_for(_matches(policy.spec.rules, self.document), notes.get(autogen.ANNOTATION))
        if any(map(autogen.forbids_generating, policy.spec.rules)):
            controllers = []
        actions = Actions(policy.spec)
        written: list[Rule] = []
        generated: list[Rule] = []
        for index, raw in enumerate(policy.spec.rules):
            at, label = ("spec", "rules", index), str(raw.get("name", index))
            refused = list(unsupported_in(raw, at, testing))
            for each in refused:
                self.report(each, label)
            try:
                if not refused:
                    if any(rule.name == label for rule in written):
                        raise Invalid((*at, "name"), "another rule has this name")
                    source = convert_part(raw, model.Rule, self.document, at)
                    first, *others = _lower_with_generated(source, raw, controllers, setting, actions, at)
                    written.append(first)
                    generated += others
            except (Invalid, InputError) as error:
                self.report(error, label)
        # A policy read back from an old cluster holds its generated rules, which the fresh ones replace.
        rules = [rule for rule in written if not (generated and rule.name.startswith("autogen-"))] + generated
        if policy.spec.apply_rules == "One":
            _stop_at_first_verdict(rules, testing)
        return rules

    def _info(self, policy: model.Policy) -> PolicyInfo:
        notes, status = policy.metadata.annotations, self.status
        description, category, severity = (
            str(notes.get(_NOTE + key, "")) for key in ("description", "category", "severity")
        )
        severity = severity if severity in _SEVERITIES else "medium"
        description, denies = (
            " ".join(description.split()),
            any(_has_deny(rule.get("validate")) for rule in policy.spec.rules),
        )
        return PolicyInfo(status.name, description, severity, category, status.file, status.line, not denies)


def _has_deny(body: JSON) -> bool:
    loops = dig(body, ("foreach",))
    return dig(body, ("deny",)) is not None or (type(loops) is list and any(map(_has_deny, loops)))


def _matches(rules: Sequence[Object], document: Document) -> list[model.Match]:
    """Rules that are left out count too: they decide autogen for the whole policy."""
    return [
        convert_part(rule[key], model.Match, document, ("spec", "rules", index, key))
        for index, rule in enumerate(rules)
        for key in ("match", "exclude")
        if key in rule
    ]


def _lower_with_generated(
    source: model.Rule, raw: Object, controllers: list[str], setting: Setting, actions: Actions, at: Path
) -> list[Rule]:
    own = actions.add(source.validate, (*at, "validate"))
    rules = [lower_rule(source, setting, own, at)]
    for derived, kinds in autogen.generate(source, raw, controllers):
        rule = lower_rule(derived, setting, own, at)
        rule.scope = structs.replace(rule.scope, kinds=tuple(KindPattern("*", kind) for kind in kinds))
        rule.indirect = tuple(label_subresources(rule.scope, rule.reads))
        rules.append(rule)
    return rules


def _stop_at_first_verdict(rules: Sequence[Rule], testing: bool) -> None:
    """`applyRules: One`. Kyverno's webhook runs enforcing rules apart, so no other rule can stop one."""
    checks = {rule: guarded(rule, rule.check) for rule in rules}

    def decided(rule: Rule, request: Request) -> bool:
        if rule not in request.memo:
            findings = checks[rule](request) if rule.scope.selects(request.target) else ()
            request.memo[rule] = findings is None or any(finding.result == "fail" for finding in findings)
        return bool(request.memo[rule])

    def after(earlier: list[Rule], check: Check) -> Check:
        def run(request: Request) -> Sequence[Finding] | None:
            return () if any(decided(rule, request) for rule in earlier) else check(request)

        return run

    for index, rule in enumerate(rules):
        earlier = [each for each in rules[:index] if testing or each.action == rule.action]
        rule.check = after(earlier, rule.check)
        rule.reads = rule.reads.union(*(each.reads for each in earlier))
