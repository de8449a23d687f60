"""Lowers a Policy document to the engine's rules."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Final

from msgspec import Struct, json

from webhook.base.data import Object, Path
from webhook.base.errors import InputError, Problem, raise_all
from webhook.documents import Document
from webhook.documents.place import Place
from webhook.engine.indirect import metadata_roads, scale_roads
from webhook.engine.rule import Check, PolicyInfo, Rule
from webhook.engine.target import KindPattern
from webhook.engine.versions import with_versions
from webhook.kube.subresources import WHOLE_OBJECT
from webhook.kube.workloads import POD_PATHS
from webhook.policy.annotation_keys import annotation_prefixes
from webhook.policy.bundled import FOLDER
from webhook.policy.codegen import compile_check
from webhook.policy.expression import Expression
from webhook.policy.extends import Definition, definitions
from webhook.policy.findings.build import Reporter
from webhook.policy.match import (
    CompiledMatch,
    compile_carve_out,
    compile_match,
    compile_namespaces,
    excluding,
    parse_kind,
)
from webhook.policy.model import Match, OverrideSpec, RuleSpec
from webhook.policy.names import Names
from webhook.policy.overrides import CompiledOverride, Overrides, Variant, follow_overrides
from webhook.policy.partial_check import check_partial
from webhook.policy.remedy.lazy import Remedy
from webhook.policy.rule import ParsedRule
from webhook.policy.signer_functions import NO_SIGNERS, Signers, gathering

#: What a Scale shows of its parent, besides the one field that it sets. A rule that reads no more needs no parent.
_IN_A_SCALE: Final = {("object", "metadata", "name"), ("object", "metadata", "namespace")}
#: How much text a policy's overrides may have compiled again. Compiled, it takes hundreds of times as much.
_MAX_RECOMPILED_BYTES: Final = 512 * 1024


class CompiledPolicy(Struct):
    """A policy's rules, with what `admit lint` and `admit query` need to know of them."""

    definition: Definition
    names: Names
    #: Each rule, with the analysis of its expressions.
    rules: list[tuple[Rule, ParsedRule]]
    overrides: Overrides
    #: By the position of an override, the rules whose params it changes, as analysed with its params.
    overridden: dict[int, list[tuple[Rule, ParsedRule]]]


def compile_policies(
    document: Document, params: Object | None = None, bases: Sequence[Definition] = ()
) -> list[CompiledPolicy]:
    """Compile the policy, or the several if it extends a set. Raises `InputError`. See `definitions` for the rest."""
    try:
        return [_Lowering(definition).policy() for definition in definitions(document, params, bases)]
    except RecursionError:
        raise Place(document, ("spec",)).error("its variables or params nest too deeply", key=True) from None


class _Lowering:
    def __init__(self, definition: Definition) -> None:
        self.definition, self.spec = definition, definition.spec
        self.home = definition.layers[0][1]
        document = definition.layers[-1][1].document
        spec = self.spec
        severity = spec.severity or "medium"
        self.info = PolicyInfo(
            definition.name,
            spec.description.strip(),
            severity,
            spec.category,
            document.file,
            document.line,
            link=spec.link,
        )
        self.pod_paths = self._custom_workloads()
        self.match = spec.match or Match()
        #: A selector that names no kinds tests the labels of a workload's pods.
        self.by_pod = "Workload" in (self.match.kinds or ())
        self.filter = self._filter()
        self.names = self._names(spec.params)
        self.recompiled_bytes = 0
        self.overrides = Overrides([self._override(each, place) for each, place in definition.overrides])
        self.overridden: dict[int, list[tuple[Rule, ParsedRule]]] = {}
        self.guards = [
            Expression.parse(layer.when, place.at("when"), "") for layer, place in definition.layers if layer.when
        ]

    def policy(self) -> CompiledPolicy:
        if not self.spec.rules:
            raise self.home.at("rules").error('a policy needs "rules" or "extends"', key=True)
        rules: list[tuple[Rule, ParsedRule]] = []
        problems: list[Problem] = []
        first_at: dict[str, int] = {}
        for index, spec in enumerate(self.spec.rules):
            place = self.home.at("rules", index)
            try:
                if first_at.setdefault(spec.name, index) != index:
                    raise place.at("name").error(f'another rule is named "{spec.name}"')
                rules.append(self._rule(spec, place))
            except InputError as error:
                problems += error.problems
        raise_all(problems)
        return CompiledPolicy(self.definition, self.names, rules, self.overrides, self.overridden)

    def _custom_workloads(self) -> tuple[tuple[KindPattern, Path], ...]:
        workloads = []
        for layer, home in self.definition.layers:
            for index, workload in enumerate(layer.workloads):
                place = home.at("workloads", index)
                path = tuple(workload.template.split("."))
                if not all(step.isidentifier() for step in path):
                    raise place.at("template").error("the template must be a plain path", "such as spec.template")
                workloads.append((parse_kind(workload.kind, place.at("kind")), path))
        return tuple(workloads)

    def _filter(self) -> CompiledMatch:
        home = next((place for layer, place in reversed(self.definition.layers) if layer.match), self.home)
        matched = compile_match(self.match, home.at("match"), self.pod_paths)
        excluded = [compile_carve_out(*each, self.pod_paths, self.by_pod) for each in self.definition.excludes]
        return excluding(matched, excluded)

    def _override(self, spec: OverrideSpec, place: Place) -> CompiledOverride:
        match = compile_carve_out(spec.match, place.at("match"), self.pod_paths, self.by_pod)
        names = self.names
        if spec.params:
            with self._recompiling(self.spec.variables, place):
                names = self._names(self.spec.params | spec.params)
        return CompiledOverride(spec, match, compile_namespaces(spec.match, place.at("match")), names)

    @contextmanager
    def _recompiling(self, what: object, override: Place) -> Iterator[None]:
        """Surrounds compiling something again for an override, whose params are to blame if that fails."""
        place = override.at("params")
        self.recompiled_bytes += len(json.encode(what))
        if self.recompiled_bytes > _MAX_RECOMPILED_BYTES:
            message = f"the rules that overrides give other params come to more than {_MAX_RECOMPILED_BYTES >> 10} KiB"
            raise Place(override.document, ("spec", "overrides")).error(message, "merge some overrides", key=True)
        try:
            yield
        except InputError as error:
            first = error.problems[0]
            raise place.error(f"with these params, {first.message}", first.help, key=True) from None

    def _names(self, params: Object) -> Names:
        custom = [kind for kind, _ in self.pod_paths]
        kinds = [kind for kind in self.filter.scope.kinds if kind.subresource in ("*", *WHOLE_OBJECT)]
        has_pods = any((kind.group, kind.kind) in POD_PATHS or kind in custom or kind.kind == "*" for kind in kinds)
        names = Names(params, has_pods, self._signers(params))
        for index, data in enumerate(self.spec.data):
            names.add_data(data, self.home.at("data", index))
        for index, variable in enumerate(self.spec.variables):
            place = self.home.at("variables", index)
            expression = Expression.parse(variable.expression, place.at("expression"), f'variable "{variable.name}"')
            names.add_variable(variable.name, expression, place.at("name"))
        return names

    def _signers(self, params: Object) -> Signers:
        if not any(layer.signers for layer, _ in self.definition.layers):
            return NO_SIGNERS
        from webhook.policy.signers import compile_signers  # Few policies need it.

        return compile_signers(self.definition, params)

    def _rule(self, spec: RuleSpec, place: Place) -> tuple[Rule, ParsedRule]:
        parsed = ParsedRule(spec, place, self.names, self.guards)
        remedy = Remedy(spec, place, parsed, self.overrides) if spec.remedy else None
        # A bundled remedy has no mistakes to report and reads no data, so start-up need not parse it.
        for_remedy = remedy.parsed.origins if remedy and not place.document.file.startswith(FOLDER + os.sep) else ()
        sources = tuple(
            source
            for name, source in self.names.data.items()
            if parsed.reads_from("data", name) or any(origin[:2] == ("data", name) for origin in for_remedy)
        )
        by_user = bool(self.match.users or self.match.groups) or parsed.reads_from("request", "userInfo")
        by_old = parsed.reads_old
        # For a Namespace, `namespaceObject` is the object itself, so the server must decode those paths too.
        reads = parsed.reads() | {path for path in parsed.origins if path[0] == "namespaceObject"}
        # A rule that no override can change does not try their matches.
        members = self.overrides.members
        staged = any(
            (each.spec.action and not spec.action) or _params_read(parsed, each.spec.params) for each in members
        )
        matches = [self.filter, *(each.match for each in members if staged)]
        reads = reads.union(*(each.reads for each in matches))
        scope = with_versions(self.filter.scope, reads | set(parsed.origins))
        scales = scale_roads(scope, reads)
        prefixes = annotation_prefixes(parsed, (path for each in matches for path in each.reads))
        parents = scope.partial_subresources if any(each.has_selector for each in matches) else ()
        rule = Rule(
            policy=self.info,
            name=spec.name,
            action=spec.action or self.spec.action or "Deny",
            scope=scope,
            check=NotImplemented,
            plain_message=parsed.message.redacted(),
            fix=parsed.fix.redacted(),
            remedy=remedy,
            overrides=self.overrides.for_rule(own_action=bool(spec.action)),
            mutates=self.overrides.mutation_test(bool(self.spec.mutate)) if remedy else None,
            reads=reads,
            sources=sources,
            asks_registries=any(names.signers.members for names in (self.names, *(each.names for each in members))),
            indirect={**metadata_roads(scope, reads, prefixes), **scales},
            parents=parents if len(reads - _IN_A_SCALE) == 1 else (*parents, *scales),
            confidential=any(source.kind == "Secret" for source in sources),
            pod_paths=self.pod_paths,
            on_existing="deny" if self.spec.existing_violations == "Deny" else "warn",
            about_pods=parsed.reads_from("pod"),
            reads_only_pod_spec=not staged
            and all(path[:2] == ("pod", "spec") or path[0] == "params" for path in parsed.origins),
            needs_live_request="depends on the user" if by_user else "reads oldObject" if by_old else "",
        )
        # Who may make a change is no property of the object, so an old object cannot excuse it.
        usual = _variant(parsed, Reporter(parsed, rule, excusable=not by_user))
        rule.check, rule.check_partial, rule.explain = usual.check, usual.check_partial, usual.reporter.explain
        rule.indexes = tuple(self.names.values.indexes)
        if staged:
            variants = self._variants(spec, place, rule, usual, excusable=not by_user)
            follow_overrides(rule, self.overrides, [*variants, usual])
        return rule, parsed

    def _variants(self, spec: RuleSpec, place: Place, rule: Rule, usual: Variant, excusable: bool) -> Iterator[Variant]:
        """The rule for each override. Those that give it the same params share one."""
        by_params = {_params_read(usual.parsed, self.spec.params): usual}
        for position, override in enumerate(self.overrides.members):
            key = _params_read(usual.parsed, override.names.params)
            if key not in by_params:
                code = [spec, *(guard.text for guard in self.guards)]
                with self._recompiling(code, self.definition.overrides[position][1]):
                    parsed = ParsedRule(spec, place, override.names, self.guards)
                    by_params[key] = _variant(parsed, Reporter(parsed, rule, excusable, len(by_params)))
                self.overridden.setdefault(position, []).append((rule, parsed))
            yield by_params[key]


def _variant(parsed: ParsedRule, reporter: Reporter) -> Variant:
    whole: Check = compile_check(parsed, reporter)
    in_part: Check = partial(check_partial, parsed, reporter)
    if parsed.names.signers.members:
        whole, in_part = gathering(whole), gathering(in_part)
    return Variant(parsed, whole, in_part, reporter)


def _params_read(rule: ParsedRule, params: Object) -> tuple[bytes, ...]:
    """Those of the params that a rule reads, in a form that can be compared."""
    read = (name for name in params if rule.reads_from("params", name))
    return tuple(json.encode([name, params[name]], order="sorted") for name in read)
