"""What a Policy document defines: itself or, with `extends`, tuned copies of other policies."""

import re
from collections.abc import Sequence
from typing import Final

from msgspec import Struct, structs

from webhook.base.data import JSON, Object, Path, children, type_name
from webhook.base.errors import InputError, Problem
from webhook.base.text import suggest
from webhook.documents import Document
from webhook.documents.convert import convert
from webhook.documents.place import Place
from webhook.policy.blanks import refuse_blanks
from webhook.policy.bundled import bundled_documents
from webhook.policy.model import Match, OverrideSpec, Policy, PolicySpec

_BOOLEAN_WORD: Final = re.compile(r"(?:y|yes|n|no|on|off)(?=\s*(?:[:,\]}#]|$))", re.IGNORECASE).match
#: Only what RFC 3986 allows, so that a link is one word in a terminal, a header and a page.
_LINK: Final = re.compile(
    r"(?=.{,500}\Z)https?://[\w.:\[\]-]+(?:[/?#][\w.~:/?#\[\]@!$&'()*+,;=%-]*)?", re.ASCII
).fullmatch


class Definition(Struct, eq=False):
    """One policy, with `extends` resolved."""

    name: str
    #: With the settings of every layer merged.
    spec: PolicySpec
    #: The spec that has the rules, then each spec that extends it. Their `exclude`, `when` and `workloads` all count.
    layers: list[tuple[PolicySpec, Place]]
    #: Those of every layer, in the order in which they are tried: the last layer's first.
    overrides: list[tuple[OverrideSpec, Place]] = []
    #: What it extends.
    base: "Definition | None" = None

    @property
    def member(self) -> str:
        """Its name, without that of its set."""
        return self.name.rpartition("/")[2]

    @property
    def excludes(self) -> list[tuple[Match, Place]]:
        """The blocks of every layer's `exclude`."""
        return [each for layer in self.layers for each in excludes_of(*layer)]


def excludes_of(spec: PolicySpec, place: Place) -> list[tuple[Match, Place]]:
    """Each block of a spec's `exclude`, which is one block or a list, with its place."""
    if isinstance(spec.exclude, list):
        return [(each, place.at("exclude", index)) for index, each in enumerate(spec.exclude)]
    return [(spec.exclude, place.at("exclude"))] if spec.exclude else []


def definitions(document: Document, params: Object | None = None, bases: Sequence[Definition] = ()) -> list[Definition]:
    """The policies that a document defines: one, or several if it extends a set. `params` replace its own.

    `bases` are what its `extends` names, unless that is bundled.
    """
    refuse_blanks(document, _widens)
    policy = convert(document, Policy)
    name, spec, place = policy.metadata.name, policy.spec, Place(document, ("spec",))
    if spec.link and not _LINK(spec.link):
        help = "write at most 500 characters, such as https://wiki.example.com/limits, with any others %-encoded"
        raise place.at("link").error('"link" must be an http or https address, with no user name', help)
    # A param that replaces a boolean can only be meant as one, and one that replaces a string gets a type error.
    for key, value in spec.params.items():
        _refuse_boolean_words(place.at("params", key), None if spec.extends and type(value) is bool else value)
    if spec.extends:
        bases = _bases(spec, place, bases)
        members = [_tuned(name if len(bases) == 1 else f"{name}/{base.member}", base, spec, place) for base in bases]
        params = {**spec.params, **(params or {})}
    else:
        members = [Definition(name, spec, [(spec, place)])]
    defaults = {key: value for member in members for key, value in member.spec.params.items()}
    _check_params(params or {}, defaults, place.at("params"))
    overrides = [(each, place.at("overrides", index)) for index, each in enumerate(spec.overrides)]
    for override, at in overrides:
        _check_params(override.params, defaults, at.at("params"))
        for key, value in override.params.items():
            _refuse_boolean_words(at.at("params", key), None if type(defaults[key]) is bool else value)
    for member in members:
        own = member.spec.params
        member.spec = structs.replace(member.spec, params=own | _among(params or {}, own))
        member.overrides[:0] = [(structs.replace(each, params=_among(each.params, own)), at) for each, at in overrides]
    return members


def _widens(path: Path) -> bool:
    """Whether a blank key there would make a match, an exclusion or an override take in more, or lose a setting.

    A blank `exclude` is safe.
    """
    if path[1:2] == ("overrides",):
        return path[3:4] in (("match",), ("action",), ("mutate",))
    return path[1:2] == ("match",) or (path[1:2] == ("exclude",) and len(path) > 2)


def _bases(spec: PolicySpec, place: Place, own: Sequence[Definition]) -> Sequence[Definition]:
    for key in ("rules", "variables", "data"):
        if getattr(spec, key):
            raise place.at(key).error(f'a policy with "extends" cannot have "{key}"', "add another policy", key=True)
    try:
        return own or [base for each in bundled_documents(spec.extends) for base in definitions(each)]
    except InputError as error:
        raise place.at("extends").error(error.problems[0].message, error.problems[0].help) from None


def _tuned(name: str, base: Definition, spec: PolicySpec, place: Place) -> Definition:
    """The base with an extension's settings. They hold in the base's rules and overrides too."""
    keys = ("description", "severity", "category", "link", "action", "existing_violations")
    settings = {key: getattr(spec, key) for key in keys if getattr(spec, key)}
    if spec.mutate is not None:
        settings["mutate"] = spec.mutate
    if spec.match:
        given = {key: value for key, value in structs.asdict(spec.match).items() if value is not None}
        settings["match"] = structs.replace(base.spec.match or Match(), **given)
    if spec.action:
        settings["rules"] = [structs.replace(rule, action=None) for rule in base.spec.rules]
    overrides = []
    for override, at in base.overrides:
        params = {key: value for key, value in override.params.items() if key not in spec.params}
        action, mutate = None if spec.action else override.action, override.mutate if spec.mutate is None else None
        overrides.append((structs.replace(override, action=action, mutate=mutate, params=params), at))
    return Definition(name, structs.replace(base.spec, **settings), [*base.layers, (spec, place)], overrides, base)


def _check_params(params: Object, defaults: Object, place: Place) -> None:
    for key, value in params.items():
        if key not in defaults:
            help = suggest(key, defaults) if defaults else "the policy has no params"
            raise place.at(key).error(f'unknown param "{key}"', help, key=True)
        # A string for a list would turn a test of membership into a test for a substring.
        wanted, given = type_name(defaults[key]), type_name(value)
        if wanted != "null" and wanted != given and {wanted, given} != {"string", "number"}:
            raise place.at(key).error(f'param "{key}" must be of type {wanted}, as its default is, not {given}')


def _among(params: Object, known: Object) -> Object:
    return {key: value for key, value in params.items() if key in known}


def _refuse_boolean_words(place: Place, value: JSON) -> None:
    """Refuse `on`, `no` and their like in params, where no model would reveal that YAML made booleans of them."""
    if place.path[-1] in ("true", "false") and (word := _boolean_word(place.problem("", key=True))):
        raise place.error(f"YAML reads {word} as {place.path[-1]}", f'write "{word}" in quotes', key=True)
    if type(value) is bool and (word := _boolean_word(place.problem(""))):
        meaning = str(value).lower()
        raise place.error(f"YAML reads {word} as {meaning}", f'write "{word}" in quotes for text, or else {meaning}')
    for step, child in children(value):
        _refuse_boolean_words(place.at(step), child)


def _boolean_word(caret: Problem) -> str:
    """The word under a caret, if it is one of YAML's other spellings of true and false."""
    word = _BOOLEAN_WORD(caret.source, max(caret.column - 1, 0))
    return word[0] if word else ""
