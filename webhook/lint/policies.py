"""Runs every check on a compiled policy."""

from collections.abc import Iterable, Iterator

from msgspec import structs

from webhook.base.data import EACH_VALUE, Object
from webhook.base.errors import Problem
from webhook.documents.place import Place
from webhook.engine.rule import Scope
from webhook.kube.kinds import AUTOSCALER, preferred_version
from webhook.lint import kinds
from webhook.lint.expressions.checker import TypeChecker
from webhook.lint.expressions.reporter import TooManyNotes
from webhook.lint.metadata import check_namespace
from webhook.lint.notes import noted, without_ignored
from webhook.lint.overrides import check_overrides
from webhook.lint.remedies import check_mutate, check_remedy
from webhook.lint.types.catalog import Catalog
from webhook.lint.types.names import names_of
from webhook.lint.types.values import ANY
from webhook.policy.compile import CompiledPolicy
from webhook.policy.extends import Definition, excludes_of
from webhook.policy.model import Match
from webhook.policy.remedy.lazy import Remedy
from webhook.policy.remedy.steps import ParsedRemedy
from webhook.policy.rule import ParsedRule


def lint(policies: Iterable[CompiledPolicy], crds: Iterable[Object] = ()) -> list[Problem]:
    """The problems of policies that load. An `error` is surely a mistake, and a `warning` may be meant."""
    catalog = Catalog(crds)
    return list(dict.fromkeys(note for policy in policies for note in lint_policy(policy, catalog)))


def lint_policy(policy: CompiledPolicy, catalog: Catalog) -> list[Problem]:
    return _Linter(policy, catalog).run()


class _Linter:
    def __init__(self, policy: CompiledPolicy, catalog: Catalog) -> None:
        self.policy, self.catalog = policy, catalog
        self.spec, self.place = policy.definition.layers[-1]
        self.notes: list[Problem] = []
        self.override_notes: list[Problem] = []
        self.remedies = {parsed: rule.remedy.parsed for rule, parsed in policy.rules if isinstance(rule.remedy, Remedy)}

    def run(self) -> list[Problem]:
        stopped = False
        try:
            self._expressions()
            self.override_notes += self._with_params_of_overrides()
        except TooManyNotes:
            stopped = True
        notes = [*self._kinds(), *(self._of_extension() if self.spec.extends else [*self.notes, *self._unused()])]
        notes += [*self.override_notes, *check_overrides(self.policy), *check_mutate(self.policy), *self._signers()]
        notes += check_namespace(self.place.document, [self.spec.match or Match()])
        notes = without_ignored(notes, self.place.document)
        if stopped and all(note.level != "error" for note in notes):
            problem = self.place.problem("too many problems, so the rest of this policy is not checked", key=True)
            notes.append(noted(problem, "unchecked", "warning"))
        return sorted(notes, key=lambda note: (note.line, note.column))

    def _signers(self) -> Iterator[Problem]:
        if any(layer.signers for layer, _ in self.policy.definition.layers) or self.spec.extends:
            return
        used = (each for _, rule in self.policy.rules for each in rule.expressions)
        if asking := next((each for each in (*self.policy.names.variables.values(), *used) if each.asks_signers), None):
            message = "the policy has no signers, so no image is signed or has attestations"
            yield noted(asking.problem(asking.tree, message, "add spec.signers"), "never-matches", "warning", "signers")

    def _kinds(self) -> Iterator[Problem]:
        spec, place = self.spec, self.place
        overrides = [(each.match, place.at("overrides", index, "match")) for index, each in enumerate(spec.overrides)]
        for match, at in [(spec.match, place.at("match")), *excludes_of(spec, place), *overrides]:
            if match:
                yield from kinds.check_match(match, at, self.catalog)
        for index, source in enumerate(spec.data):
            yield from kinds.check_kind(source.kind, place.at("data", index, "kind"), self.catalog)
        for index, workload in enumerate(spec.workloads):
            yield from kinds.check_kind(workload.kind, place.at("workloads", index, "kind"), self.catalog)

    def _expressions(self) -> None:
        """Check each rule against the API versions that it reads, which may differ between rules."""
        by_scope: dict[Scope, list[ParsedRule]] = {}
        for rule, parsed in self.policy.rules:
            by_scope.setdefault(rule.scope, []).append(parsed)
        for scope, rules in by_scope.items():
            start = len(self.notes)
            self._check(scope, rules, self.notes)
            if len(self.notes) > start:
                self.notes[start:] = self._with_other_versions(scope, rules, self.notes[start:])

    def _with_params_of_overrides(self) -> Iterator[Problem]:
        """The notes that a rule gets only with the params of one of this document's overrides."""
        known = set(map(_identity, self.notes))
        for position in range(len(self.spec.overrides)):
            notes: list[Problem] = []
            for rule, parsed in self.policy.overridden.get(position, ()):
                self._check(rule.scope, [parsed], notes)
            place = self.place.at("overrides", position, "params")
            yield from (_blaming_params(note, place) for note in notes if _identity(note) not in known)

    def _with_other_versions(self, scope: Scope, rules: list[ParsedRule], notes: list[Problem]) -> list[Problem]:
        """The notes, with other help for each unknown field that another version of the kind has: no misspelling."""
        for kind in (kind for kind in scope.kinds if kind.converts):
            versions = [name for each in self.catalog.versions(kind) for name in each]
            seen = kind.version or preferred_version(versions)
            for version in (name for name in versions if name != seen):
                kinds = tuple(structs.replace(kind, version=version) if each == kind else each for each in scope.kinds)
                there: list[Problem] = []
                self._check(structs.replace(scope, kinds=kinds), rules, there)
                places = {(note.line, note.column, note.subject) for note in there}
                named = f"{kind.kind}.{version}.{'GROUP' if kind.group == '*' else kind.group}"
                help = f"the rule sees every {kind.kind} as {seen}. To read this field, match {named}"
                # A rule that reads both versions of an autoscaler still works, by its v2 half.
                level = "warning" if (kind.group, kind.kind, seen) == (*AUTOSCALER, "v2") else "error"
                notes = [
                    structs.replace(Problem(*structs.astuple(note)), help=help, level=level)
                    if note.check == "unknown-field" and (note.line, note.column, note.subject) not in places
                    else note
                    for note in notes
                ]
        return notes

    def _check(self, scope: Scope, rules: list[ParsedRule], notes: list[Problem]) -> None:
        declared = rules[0].names
        custom = [kind for kind, _ in self.policy.rules[0][0].pod_paths]
        only_for_others = self._names_read_by(rule for _, rule in self.policy.rules) - self._names_read_by(rules)
        own = {name: each for name, each in declared.variables.items() if name not in only_for_others}
        unchecked = {name: ANY for name in declared.variables if name not in own}
        checker = TypeChecker(names_of(scope, declared, custom, self.catalog) | unchecked, own, notes)
        for name, index_by in declared.index_by.items():
            checker.index(name, index_by)
        for rule in rules:
            conditions = [*(guard.expression for guard in rule.guards), rule.assertion]
            loops = [(loop.name, loop.source) for loop in rule.loops]
            checker.rule(loops, rule.expressions, conditions, rule.assertion)
            if remedy := self.remedies.get(rule):
                notes += check_remedy(remedy, loops, checker)
            notes += _idle_loops(rule)
            used = _names_read(rule)
            variables = [each for name, each in declared.variables.items() if name in used]
            checker.settle_doubts([*conditions, *(source for _, source in loops), *variables])

    def _names_read_by(self, rules: Iterable[ParsedRule]) -> set[str]:
        """The names that some rules or their remedies read."""
        return {
            name for rule in rules for part in (rule, self.remedies.get(rule)) if part for name in _names_read(part)
        }

    def _of_extension(self) -> Iterator[Problem]:
        """The notes for a policy that extends another: its own, and those on inherited rules that its params break."""
        for note in self.notes:
            if _is_in_last_layer(note, self.policy.definition):
                yield note
            elif self.spec.params and note.check in ("argument-type", "never-ordered", "not-a-list"):
                yield structs.replace(_blaming_params(note, self.place.at("params")), level="error")

    def _unused(self) -> Iterator[Problem]:
        rules = [rule for _, rule in self.policy.rules]
        used = self._names_read_by(rules)
        for_remedies = {
            origin[1:2] for each in self.remedies.values() for origin in each.origins if origin[0] == "params"
        }
        declared = (("variables", "variable", self.policy.names.variables), ("data", "data", self.policy.names.data))
        for key, noun, names in declared:
            for index, name in enumerate(names):
                if name not in used:
                    problem = self.place.at(key, index, "name").problem(f'no rule uses the {noun} "{name}"')
                    yield noted(problem, "unused", "warning", name)
        for name in self.spec.params:
            by_rules = any(rule.reads_from("params", key) for rule in rules for key in (name, EACH_VALUE))
            if not by_rules and for_remedies.isdisjoint([(), (name,), (EACH_VALUE,)]):
                problem = self.place.at("params", name).problem(f'no rule uses the param "{name}"', key=True)
                yield noted(problem, "unused", "warning", name)


def _identity(note: Problem) -> tuple[object, ...]:
    """What tells a note from others, whatever the values that its message quotes."""
    return (note.file, note.line, note.column, note.check) if note.line else (note.message,)


def _blaming_params(note: Problem, params: Place) -> Problem:
    problem = params.problem(f"with these params, {note.message}", key=True)
    return structs.replace(problem, level=note.level, check=note.check, subject=note.subject)


def _is_in_last_layer(note: Problem, definition: Definition) -> bool:
    """Whether a note is about the extension itself, which may share its file with its bases."""
    documents = [place.document for _, place in definition.layers]
    before = [each for each in documents if each.file == note.file and each.line <= note.line]
    return max(before, key=lambda each: each.line, default=None) is documents[-1]


def _idle_loops(rule: ParsedRule) -> Iterator[Problem]:
    """Report each forEach whose item plays no part in the verdict, unless the loop itself picks out offenders."""
    deciding = [rule.assertion, *(guard.expression for guard in rule.guards), *(loop.source for loop in rule.loops)]
    fields = {node for each in deciding for node in each.tree.walk() if node.type == "field"}
    in_scope = {node.value for node in fields if rule.analysis.inputs[node] is rule.analysis.root}
    for loop in rule.loops:
        picks = any(node.type in ("filter_projection", "function_expression") for node in loop.source.tree.walk())
        if loop.name in in_scope or rule.assertion.tree.type == "literal":
            continue
        namesakes = (node for node in rule.assertion.tree.walk() if node in fields and node.value == loop.name)
        if namesake := next(namesakes, None):
            message, help = f'this is the key "{loop.name}", not the forEach name', f"write lookup(map, {loop.name})"
            yield noted(rule.assertion.problem(namesake, message, help), "unused", "warning", loop.name)
        elif not picks:
            message = f'assert does not use "{loop.name}", so it is the same for every item'
            yield noted(loop.source.problem(loop.source.tree, message), "unused", "warning", loop.name)


def _names_read(rule: ParsedRule | ParsedRemedy) -> set[str]:
    """The names that a rule reads, directly or through a variable."""
    analysis = rule.analysis
    return {node.value for node, holder in analysis.inputs.items() if node.type == "field" and holder is analysis.root}
