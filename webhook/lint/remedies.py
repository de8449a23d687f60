"""Checks of a remedy: its paths and values against the schema, and `mutate` where there is nothing to apply."""

import re
from collections.abc import Iterator, Sequence
from typing import Final

from webhook.base.data import JSON, children, type_name
from webhook.base.errors import Problem
from webhook.base.text import closest, suggest
from webhook.documents.place import Place
from webhook.kube.quantity import parse_quantity
from webhook.lint.expressions.checker import TypeChecker
from webhook.lint.notes import noted
from webhook.lint.spelling import as_misspelling, is_slip
from webhook.lint.types.values import STRING, TypeUnion, of_data, union
from webhook.policy.compile import CompiledPolicy
from webhook.policy.expression import Expression, Template
from webhook.policy.remedy.steps import ParsedRemedy

_LIKE_AN_EXPRESSION: Final = re.compile(r"`.*`$|'.*'$|(params|object|pod|request|namespaceObject)\.\w|lookup\(").match
_QUOTING: Final = {
    ("string", "boolean"): "put it in quotes",
    ("string", "number"): "put it in quotes",
    ("boolean", "string"): "write it without quotes",
    ("number", "string"): "write it without quotes",
}


def check_remedy(remedy: ParsedRemedy, loops: Sequence[tuple[str, Expression]], checker: TypeChecker) -> list[Problem]:
    """The notes on a remedy's values. `checker` notes what is wrong with its paths and other expressions."""
    checker.rule(loops, remedy.expressions, [step.when for step in remedy.steps if step.when])
    notes: list[Problem] = []
    for step in remedy.steps:
        field = checker.type_of(step.target)
        if step.op == "add" and field.present and not field.may_be("array"):
            problem = step.target.place.problem(f'"add" needs a list, and this is {field}', 'use "set"')
            notes.append(noted(problem, "not-a-list"))
        elif step.op != "remove":
            notes += _misfits(step.value, field.items() if step.op == "add" else field, step.place.at("value"), checker)
    return notes


def _misfits(value: JSON, wanted: TypeUnion, place: Place, checker: TypeChecker) -> Iterator[Problem]:
    """A note for each part of a value that its field cannot hold."""
    if type(value) is str and _LIKE_AN_EXPRESSION(value):
        problem = place.problem("this value is plain text", 'write an expression as "{{ EXPRESSION }}"')
        yield noted(problem, "remedy-value", "warning")
    if not wanted.known or not wanted.present:
        return
    given = _type_of(value, checker)
    is_quantity = any(each.name == "quantity" for each in wanted.present)
    if given.known and given.kinds and given.kinds.isdisjoint(wanted.kinds | ({"number"} if is_quantity else set())):
        help = _QUOTING.get((min(wanted.kinds), type_name(value)), "")
        yield noted(place.problem(f"the field takes {wanted}, and this is {given}", help), "remedy-value")
    elif type(value) is str:
        yield from _bad_text(value, wanted, is_quantity, place)
    elif type(value) is list:
        for index, item in enumerate(value):
            yield from _misfits(item, wanted.items(), place.at(index), checker)
    elif type(value) is dict:
        for key, member in value.items():
            if fields := wanted.under(key):
                yield from _misfits(member, union(fields), place.at(key), checker)
            else:
                yield _unknown_key(key, wanted, place.at(key))


def _unknown_key(key: str, holder: TypeUnion, place: Place) -> Problem:
    names = sorted(name for each in holder.maps for name in each.fields)
    problem = place.problem(f'{holder.maps[0].name or "the map"} has no field "{key}"', suggest(key, names), key=True)
    return noted(
        as_misspelling(problem) if is_slip(key, closest(key, names)) else problem, "unknown-field", subject=key
    )


def _type_of(value: JSON, checker: TypeChecker) -> TypeUnion:
    if type(value) is Template:
        return checker.type_of(value.placeholders[0]) if len(value.parts) == 1 else STRING
    # Only the outermost type counts here, and the members may be templates.
    return of_data(type(value)() if list(children(value)) else value, "literal")


def _bad_text(text: str, wanted: TypeUnion, is_quantity: bool, place: Place) -> Iterator[Problem]:
    strings = [each for each in wanted.present if each.json == "string"]
    allowed = sorted({value for each in strings for value in each.values})
    if all(each.values for each in strings) and text not in allowed:
        help = suggest(text, allowed) or f"it takes {', '.join(allowed)}"
        yield noted(place.problem(f'the field cannot be "{text}"', help), "remedy-value")
    elif is_quantity:
        try:
            parse_quantity(text)
        except ValueError:
            yield noted(place.problem(f'"{text}" is not a quantity', "such as 500m or 1Gi"), "remedy-value")


def check_mutate(policy: CompiledPolicy) -> Iterator[Problem]:
    """A note for each `mutate: true` of a policy with no remedy. A set's is meant for the members that have one."""
    spec, place = policy.definition.layers[-1]
    if "/" in policy.definition.name or any(rule.remedy for rule, _ in policy.rules):
        return
    overrides = [(each.mutate, place.at("overrides", index)) for index, each in enumerate(spec.overrides)]
    for mutate, at in [(spec.mutate, place), *overrides]:
        if mutate:
            problem = at.at("mutate").problem("no rule of this policy has a remedy to apply", key=True)
            yield noted(problem, "unused", "warning", "mutate")
