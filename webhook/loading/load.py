"""From what `-p` names, or from documents, to a policy set. The only place that knows there are two formats."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal

from msgspec import Struct, structs

from webhook.base.data import Object, dig
from webhook.base.errors import InputError, Problem, raise_all
from webhook.base.text import suggest
from webhook.documents import Document, find_files, read_file
from webhook.engine.exceptions import CompiledException
from webhook.engine.policy_set import PolicySet
from webhook.engine.rule import Rule
from webhook.policy.bundled import PREFIX, bundled_files
from webhook.policy.compile import CompiledPolicy, compile_policies
from webhook.policy.exceptions import RuleIndex, compile_exception
from webhook.policy.model import API_VERSION

DEFAULT_POLICIES = ("builtin:core",)


class Loaded(Struct):
    policies: PolicySet
    #: To be shown: exceptions that name nothing, and what `skip_unsupported` left out.
    warnings: list[Problem]
    native: list[CompiledPolicy]


def load(names: Sequence[str], *, skip_unsupported: bool = False) -> Loaded:
    """Each name is a file, a folder or `builtin:...`. Raises `InputError`, also when there is no policy at all."""
    loaded = compile_documents(read_policies(names or DEFAULT_POLICIES), skip_unsupported=skip_unsupported)
    if not loaded.policies.rules:
        help = (
            "an exception needs its policies beside it, such as -p builtin:core" if loaded.policies.exceptions else ""
        )
        raise InputError(*loaded.warnings, Problem(f"no policies in {', '.join(names)}", help))
    return loaded


def format_of(document: Document) -> Literal["admit", "kyverno"] | None:
    """Which front end a document is for. None for tests, manifests and all else that stands beside policies."""
    group = str(dig(document.value, ("apiVersion",))).partition("/")[0]
    kind = dig(document.value, ("kind",))
    if group.endswith("kyverno.io"):
        return None if group == "cli.kyverno.io" else "kyverno"
    if group == "admit.dev":
        return None if kind == "Test" else "admit"
    # A slip in apiVersion must not make a policy vanish.
    rules = dig(document.value, ("spec", "rules"))
    looks_ours = type(rules) is list and any(type(rule) is dict and "assert" in rule for rule in rules)
    return "admit" if looks_ours or kind in ("Policy", "PolicyException", "ClusterPolicy") else None


def read_policies(names: Iterable[str], *, allow_empty: bool = False) -> list[Document]:
    """The policy and exception documents. A file that two names lead to is read once."""
    by_file: dict[str, list[Document]] = {}
    problems: list[Problem] = []
    for name in names:
        files = [str(file) for file in bundled_files(name)] if name.startswith(PREFIX) else find_files([name])
        before = len(problems)
        for file in files:
            try:
                if (real := os.path.realpath(file)) not in by_file:
                    by_file[real] = _policies_in(file)
            except InputError as error:
                problems += error.problems
        if len(problems) == before and not allow_empty and not any(by_file[os.path.realpath(f)] for f in files):
            problems.append(Problem(f"no policies in {name}", f"a policy has apiVersion: {API_VERSION}, kind: Policy"))
    raise_all(problems)
    return [document for documents in by_file.values() for document in documents]


def _policies_in(file: str) -> list[Document]:
    try:
        documents = read_file(file, unique_keys=True)
    except InputError:
        # A repeated key is a mistake in a policy, but not in a manifest beside it.
        if any(map(format_of, _unlisted(read_file(file)))):
            raise
        return []
    return list(filter(format_of, _unlisted(documents)))


def _unlisted(documents: Iterable[Document]) -> Iterable[Document]:
    """`kubectl get -o yaml` wraps policies in a List."""
    for document in documents:
        items = dig(document.value, ("items",))
        yield from [Document.of(item, document.file) for item in items] if type(items) is list else [document]


def compile_documents(
    documents: Iterable[Document],
    *,
    skip_unsupported: bool = False,
    params: Mapping[str, Object] | None = None,
    cache: dict[Document, list[CompiledPolicy]] | None = None,
) -> Loaded:
    """Raises `InputError` with every mistake found. The set may be empty.

    `params` replace those of the named policies. `cache` keeps compiled policies from one call to the next.
    """
    cache = {} if cache is None else cache
    problems: list[Problem] = []
    warnings: list[Problem] = []
    native: list[CompiledPolicy] = []
    exceptions, foreign = [], []
    for document in documents:
        kind, name = dig(document.value, ("kind",)), str(dig(document.value, ("metadata", "name")))
        if format_of(document) == "kyverno":
            foreign.append(document)
        elif kind == "PolicyException":
            exceptions.append(document)
        elif kind == "Policy":
            try:
                if document not in cache:
                    cache[document] = compile_policies(document, (params or {}).get(name))
                native += cache[document]
            except InputError as error:
                problems += error.problems
        else:
            help = suggest(str(kind), ("Policy", "PolicyException", "Test"))
            problems.append(document.problem(("kind",), f'unknown kind "{kind}" for {API_VERSION}', help))
    rules = [rule for policy in native for rule, _ in policy.rules]
    if foreign:
        from webhook.kyverno.load import lower

        lowered = lower(foreign)
        rules += lowered.rules
        problems += lowered.problems
        if skip_unsupported:
            warnings += lowered.unsupported
        elif lowered.unsupported:
            problems += [*lowered.unsupported, Problem("some rules cannot run", "--skip-unsupported loads the rest")]
    compiled_exceptions: list[CompiledException] = []
    index = RuleIndex(rules)
    for document in exceptions:
        try:
            compiled_exception, dangling = compile_exception(document, index)
            compiled_exceptions.append(compiled_exception)
            warnings += dangling
        except InputError as error:
            problems += error.problems
    raise_all([*problems, *_clashes(rules, compiled_exceptions)])
    return Loaded(
        PolicySet(rules, compiled_exceptions), [structs.replace(each, level="warning") for each in warnings], native
    )


def _clashes(rules: Sequence[Rule], compiled_exceptions: Sequence[CompiledException]) -> Iterable[Problem]:
    policies = {id(rule.policy): rule.policy for rule in rules}.values()
    for noun, named in (("policy", policies), ("exception", compiled_exceptions)):
        first: dict[str, tuple[str, int]] = {}
        for each in named:
            if each.name in first:
                help = "the other is at {}:{}".format(*first[each.name])
                yield Problem(f'another {noun} is named "{each.name}"', help, each.file, each.line)
            first.setdefault(each.name, (each.file, each.line))
    paths: dict[str, object] = {}
    for rule in rules:
        for kind, path in rule.pod_paths:
            if paths.setdefault(f"{kind.kind}.{kind.group}", path) != path:
                message = f"another policy puts the pod template of {kind.kind} elsewhere"
                yield Problem(message, file=rule.policy.file, line=rule.policy.line)
