"""Compiles a policy's `signers`, which are written in place or in one of its params."""

from typing import Final

from webhook.base.data import Object, dig
from webhook.base.text import shorten, suggest
from webhook.documents import Document
from webhook.documents.convert import convert
from webhook.documents.place import Place
from webhook.kube.glob import compile_globs, has_wildcard
from webhook.kube.image import DEFAULT_REGISTRY, registry_named_by
from webhook.kube.signers import EXTENSIONS, Keyless, Signer, TextPattern, Trust
from webhook.policy.blanks import refuse_blanks
from webhook.policy.extends import Definition
from webhook.policy.model import KeylessSpec, SignerSpec
from webhook.policy.signer_functions import NamedSigner, Signers

_MAX_SIGNERS: Final = 64


def compile_signers(definition: Definition, params: Object) -> Signers:
    """The signers of a policy that has some, under these params. Raises `InputError`."""
    *earlier, (written, place) = [(spec.signers, at.at("signers")) for spec, at in definition.layers if spec.signers]
    param = ""
    if isinstance(written, str):
        param = written.removeprefix("params.")
        if param not in params:
            raise place.error(f'unknown param "{param}"', suggest(param, params) or "declare it under spec.params")
        place = _place_of_param(definition, param, params)
    for replaced, _ in earlier:
        if isinstance(replaced, str) and replaced != written and params.get(replaced.removeprefix("params.")):
            raise place.error(f"these signers would hide those of {replaced}", "give only one of the two", key=True)
    refuse_blanks(place.document, lambda path: path[: len(place.path)] == place.path)
    specs = convert(place.document, list[SignerSpec], place.path)
    if len(specs) > _MAX_SIGNERS:
        raise place.error(f"a policy may have at most {_MAX_SIGNERS} signers", key=True)
    for index, spec in enumerate(specs):
        if any(spec.name == other.name for other in specs[:index]):
            raise place.at(index, "name").error(f'another signer is named "{spec.name}"')
    return Signers([_compile(spec, place.at(index)) for index, spec in enumerate(specs)], param)


def _place_of_param(definition: Definition, name: str, params: Object) -> Place:
    """Where the param's value is written. That of a test has no place in the policy."""
    places = [at.at("params", name) for _, at in (*reversed(definition.layers), *definition.overrides)]
    written = (place for place in places if dig(place.document.value, place.path) == params[name])
    return next(written, None) or Place(Document({name: params[name]}, places[0].document.file), (name,))


def _compile(spec: SignerSpec, place: Place) -> NamedSigner:
    from webhook.registry.signatures.verify import check_signer  # Slow to import, and a bundled policy has no signer.

    if bool(spec.key) == bool(spec.keyless):
        raise place.error(f'signer "{spec.name}" needs either "key" or "keyless"')
    if "://" in spec.key.partition("-----")[0]:
        help = "write the key's PEM text, which `cosign public-key --key URI` prints"
        raise place.at("key").error("KMS keys and other key references are not supported", help)
    if spec.repository and not registry_named_by(spec.repository):
        raise place.at("repository").error('"repository" must start with a registry', "such as ghcr.io/acme/signatures")
    keyless = _keyless(spec.keyless, place.at("keyless")) if spec.keyless else None
    signer = Signer(
        spec.key,
        keyless,
        Trust(spec.trusted_root),
        spec.transparency_log,
        not spec.keyless or spec.keyless.certificate_transparency,
        tuple(sorted(spec.annotations.items())),
        spec.repository,
        spec.hash,
    )
    try:
        check_signer(signer)
    except ValueError as error:
        raise place.at("name").error(f'signer "{spec.name}": {error}') from None
    globs = [_glob(each, place.at("images", index)) for index, each in enumerate(spec.images)]
    description = shorten(f"{keyless.subject.text} from {keyless.issuer.text}", 200) if keyless else "a key"
    return NamedSigner(spec.name, compile_globs(globs), signer, description)


def _glob(glob: str, place: Place) -> str:
    """A glob on normalized names. With a wildcard in its host, a pod's author would choose whom Admit contacts."""
    registry, repository = registry_named_by(glob), glob.partition("/")[2]
    if not (registry and repository):
        message = "a signer's images must spell out their registry, since Admit contacts no other"
        raise place.error(message, "write an entry for each, such as ghcr.io/acme/* or docker.io/library/nginx")
    if ":" in repository or "@" in repository or repository != repository.lower():
        raise place.error("a signer's images are repositories: lower case, with no tag or digest")
    is_short = registry == DEFAULT_REGISTRY and "/" not in repository and not has_wildcard(repository)
    return f"{registry}/{'library/' if is_short else ''}{repository}"


def _keyless(spec: KeylessSpec, place: Place) -> Keyless:
    def one_of(key: str, glob: str, regex: str) -> TextPattern:
        if bool(glob) == bool(regex):
            raise place.error(f'"keyless" needs either "{key}" or "{key}Regex"', key=True)
        return _pattern(glob) if glob else TextPattern(regex, "regex")

    for name in spec.extensions.keys() - EXTENSIONS.keys():
        raise place.at("extensions", name).error(f'unknown extension "{name}"', suggest(name, EXTENSIONS), key=True)
    return Keyless(
        one_of("issuer", spec.issuer, spec.issuer_regex),
        one_of("subject", spec.subject, spec.subject_regex),
        tuple((name, _pattern(glob)) for name, glob in sorted(spec.extensions.items())),
    )


def _pattern(glob: str) -> TextPattern:
    return TextPattern(glob, "glob" if has_wildcard(glob) else "exact")
