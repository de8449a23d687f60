"""What a Policy document defines: itself or, with `extends`, tuned copies of bundled policies."""

from msgspec import Struct, structs

from webhook.base.data import Object, Path, type_name
from webhook.base.errors import InputError
from webhook.base.text import suggest
from webhook.documents import Document
from webhook.documents.convert import convert, refuse_boolean_words
from webhook.documents.place import Place
from webhook.policy.blanks import refuse_blanks
from webhook.policy.bundled import bundled_documents
from webhook.policy.model import Match, Policy, PolicySpec


class Definition(Struct):
    name: str
    #: With the settings of every layer merged.
    spec: PolicySpec
    #: The spec that has the rules and then, if there is one, the spec that extends it. Their `exclude`, `when` and
    #: `workloads` all count.
    layers: list[tuple[PolicySpec, Place]]


def definitions(document: Document, params: Object | None = None) -> list[Definition]:
    """`params` replace those that the document gives."""
    refuse_blanks(document, _widens)
    policy = convert(document, Policy)
    name, spec, place = policy.metadata.name, policy.spec, Place(document, ("spec",))
    # A param that replaces a boolean can only be meant as one, and one that replaces a string gets a type error.
    for key, value in spec.params.items():
        refuse_boolean_words(place.at("params", key), None if spec.extends and type(value) is bool else value)
    if not spec.extends:
        return _with_params([Definition(name, spec, [(spec, place)])], params or {}, place.at("params"))
    for key in ("rules", "variables", "data"):
        if getattr(spec, key):
            raise place.at(key).error(f'a policy with "extends" cannot have "{key}"', "add another policy", key=True)
    try:
        members = [base for each in bundled_documents(spec.extends) for base in definitions(each)]
    except InputError as error:
        raise place.at("extends").error(error.problems[0].message, error.problems[0].help) from None
    single = len(members) == 1
    tuned = [_tuned(name if single else f"{name}/{base.name}", base, spec, place) for base in members]
    return _with_params(tuned, {**spec.params, **(params or {})}, place.at("params"))


def _widens(path: Path) -> bool:
    """A blank `exclude` excludes nothing, which is safe."""
    return path[1:2] == ("match",) or (path[1:2] == ("exclude",) and len(path) > 2)


def _tuned(name: str, base: Definition, spec: PolicySpec, place: Place) -> Definition:
    keys = ("description", "severity", "category", "action", "existing_violations")
    settings = {key: getattr(spec, key) for key in keys if getattr(spec, key)}
    if spec.match:
        given = {key: value for key, value in structs.asdict(spec.match).items() if value is not None}
        settings["match"] = structs.replace(base.spec.match or Match(), **given)
    return Definition(name, structs.replace(base.spec, **settings), [*base.layers, (spec, place)])


def _with_params(members: list[Definition], params: Object, place: Place) -> list[Definition]:
    defaults = {key: value for member in members for key, value in member.spec.params.items()}
    for key, value in params.items():
        if key not in defaults:
            help = suggest(key, defaults) if defaults else "the policy has no params"
            raise place.at(key).error(f'unknown param "{key}"', help, key=True)
        # A string for a list would turn a test of membership into a test for a substring.
        wanted, given = type_name(defaults[key]), type_name(value)
        if wanted != "null" and wanted != given and {wanted, given} != {"string", "number"}:
            raise place.at(key).error(f'param "{key}" must be of type {wanted}, as its default is, not {given}')
    for member in members:
        merged = {key: params.get(key, value) for key, value in member.spec.params.items()}
        member.spec = structs.replace(member.spec, params=merged)
    return members
