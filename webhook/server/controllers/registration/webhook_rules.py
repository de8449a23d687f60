"""From what the replicas want sent to the entries of a webhook configuration: rules and match conditions."""

import copy
import json
from collections.abc import Collection, Iterable, Sequence
from typing import Final

from msgspec import structs

from webhook.base.data import Object
from webhook.cluster.claims import AWAITED_KINDS, UNDISCOVERED, Want
from webhook.kube.kinds import groups_of
from webhook.kube.subresources import NETWORK_ANNOTATIONS, SYSTEM_USERS
from webhook.kube.wildcards import BUSY, WOULD_LOCK_IN
from webhook.server import routes

# Replicas of an earlier release write this one too, so its text must stay the same as theirs.
_NO_NOISE: Final = "admit.dev/no-wildcard-noise"
_NO_LOCK_IN: Final = "admit.dev/no-wildcard-lock-in"
_NOT_ELSEWHERE: Final = "admit.dev/not-sent-elsewhere"
_LABELS_CHANGE: Final = "admit.dev/labels-change"
#: Ends the path of the entry for kinds that are not installed. It names no other entry, so every rule is run there.
_AWAITED_SUFFIX: Final = "/first/new-kinds"
_SIDES: Final = ("object", "oldObject")
#: More annotations than this are left for Admit to compare. A condition that ran out of its budget would be an error.
_MAX_COMPARED_KEYS: Final = 128
_PATHS: Final = (routes.PATH, routes.MUTATE_PATH)
_OURS: Final = (_NO_NOISE, _NO_LOCK_IN, _NOT_ELSEWHERE, _LABELS_CHANGE)


def takes_reviews(webhook: Object) -> bool:
    """Whether this entry is one that the chart or an administrator made for Admit to fill in."""
    holder, key = _address(webhook)
    return str(holder.get(key)).endswith(_PATHS)


def with_rules(configuration: Object, claims: Sequence[Collection[Want]], only_noise: bool = False) -> Object:
    """A copy of the configuration that sends what each replica wants.

    A resource that is wanted in several versions gets a further entry for each, copied from the first entry.
    The kinds that are awaited share one more, since its wildcard would keep the first from converting anything.
    `only_noise` leaves out the conditions that an earlier release would never remove after a rollback.
    """
    result = copy.deepcopy(configuration)
    awaited = {want for claim in claims for want in claim if want.kind}
    placed = [{*claim} - awaited for claim in claims]
    first, by_suffix, elsewhere = _by_entry(placed)
    further = {suffix: (wanted, _conditions(wanted, (), only_noise)) for suffix, wanted in by_suffix.items()}
    if awaited:
        further[_AWAITED_SUFFIX] = awaited, [_only_awaited(awaited, set().union(*placed))]
    webhooks = {each["name"]: each for each in result.get("webhooks", ())}
    copies = {}
    for webhook in filter(takes_reviews, webhooks.values()):
        _fill(webhook, first, _conditions(first, elsewhere, only_noise))
        for suffix, (wanted, conditions) in sorted(further.items()):
            entry = copy.deepcopy(webhook)
            entry["name"] = f"{suffix[1:].replace('/', '.of.')}.{webhook['name']}"
            entry["matchPolicy"] = "Equivalent"
            holder, key = _address(entry)
            holder[key] += suffix
            _fill(entry, wanted, conditions)
            copies[entry["name"]] = entry
    # Entries that stay keep their places, which Helm may have changed.
    kept = {name: each for name, each in webhooks.items() if name in copies or not _is_further(each)}
    if webhooks:
        result["webhooks"] = [*(kept | copies).values()]
    return result


def _address(webhook: Object) -> tuple[Object, str]:
    """The map and the key that hold an entry's path."""
    client = webhook["clientConfig"]
    return (client["service"], "path") if "service" in client else (client, "url")


def _is_further(webhook: Object) -> bool:
    holder, key = _address(webhook)
    return ".of." in webhook["name"] and any(f"{path}/" in str(holder.get(key)) for path in _PATHS)


def _by_entry(claims: Sequence[Collection[Want]]) -> tuple[set[Want], dict[str, set[Want]], list[tuple[str, str]]]:
    """The first entry's wants, each further entry's by its path's suffix, and the resources that those take."""
    everything = {want for claim in claims for want in claim}
    first, elsewhere = set(everything), []
    further: dict[str, set[Want]] = {}
    for groups, name in sorted({(groups_of(w.group, w.resource), w.resource) for w in everything if w.pinned}):
        covering = {want for want in everything if any(want.covers(group, name) for group in groups)}
        if len({(want.group, want.version) for want in covering}) == 1:
            continue
        named = {want for want in covering if "*" not in (want.group, want.resource)}
        first -= named
        views = _views(covering)
        if not any(_views(covering.intersection(claim)).keys() == views.keys() for claim in claims):
            # A rule is moving between versions, and two replicas could each leave it to the entry that the other got.
            first |= {structs.replace(want, version="*") for want in named}
            continue
        elsewhere += [(group, name) for group in groups]
        for view, reader in views.items():
            # Each entry gets the same requests, so that it can count on the others being called.
            further.setdefault(routes.suffix(view, views), set()).update(
                structs.replace(want, group=group, resource=name, version=reader.version)
                for want in covering
                if want.version != UNDISCOVERED
                for group in ([reader.group] if reader.pinned else groups)
            )
    return first, further, elsewhere


def _views(wanted: Iterable[Want]) -> dict[str, Want]:
    return {routes.view(want.group, want.version): want for want in wanted if want.version != UNDISCOVERED}


def _conditions(wanted: set[Want], elsewhere: Iterable[tuple[str, str]], only_noise: bool) -> list[Object]:
    expressions = {_NO_NOISE: _all_but(_unnamed(BUSY, wanted))}
    if not only_noise:
        expressions[_NO_LOCK_IN] = _all_but(_unnamed(WOULD_LOCK_IN, wanted))
        expressions[_NOT_ELSEWHERE] = _all_but(each for each in elsewhere if any(w.covers(*each) for w in wanted))
        expressions[_LABELS_CHANGE] = _metadata_changes(wanted)
    return [{"name": name, "expression": text} for name, text in expressions.items() if text]


def _only_awaited(awaited: Collection[Want], others: Iterable[Want]) -> Object:
    """The condition that narrows a wildcard to the awaited kinds, less the requests that another entry sends."""
    kinds = sorted({f"{want.operation} {want.kind}" for want in awaited})
    sent = sorted({(want.operation, want.group, want.resource) for want in others if want.subresource in ("", "*")})
    parts = enumerate(("operation", "resource.group", "resource.resource"))
    fits = " && ".join(f'sent[{index}] in ["*", request.{part}]' for index, part in parts)
    tests = [f'request.operation + " " + request.kind.kind in {json.dumps(kinds)}']
    tests += [f"!{json.dumps(sent)}.exists(sent, {fits})"] if sent else []
    return {"name": AWAITED_KINDS, "expression": " && ".join(tests)}


def _fill(webhook: Object, wanted: set[Want], ours: list[Object]) -> None:
    """Set an entry's rules and conditions if they differ. The API server drops empty lists, and Helm reorders."""
    present = webhook.get("matchConditions", [])
    conditions = [condition for condition in present if condition["name"] not in _OURS] + ours
    if sorted(conditions, key=str) != sorted(present, key=str):
        webhook["matchConditions"] = conditions
    if (rules := _rules(wanted)) != webhook.get("rules", []):
        webhook["rules"] = rules


def _rules(wanted: Iterable[Want]) -> list[Object]:
    """Webhook rules for the wants, sorted and with every default spelled out, so that equal rules compare equal."""
    operations: dict[tuple[str, str, str], set[str]] = {}
    for want in wanted:
        operations.setdefault((want.group, want.path, want.version or "*"), set()).add(want.operation)
    resources: dict[tuple[str, str, tuple[str, ...], str], list[str]] = {}
    for (group, path, version), verbs in sorted(operations.items()):
        # The API server refuses a rule in which a wildcard overlaps another resource.
        resources.setdefault((group, version, tuple(sorted(verbs)), path if "*" in path else ""), []).append(path)
    return [
        {"operations": list(verbs), "apiGroups": [group], "apiVersions": [version], "resources": names, "scope": "*"}
        for (group, version, verbs, _), names in resources.items()
    ]


def _unnamed(resources: Iterable[tuple[str, str]], wanted: Iterable[Want]) -> list[tuple[str, str]]:
    """The resources that a wildcard takes in, and that no want names."""
    named = {(want.group, want.resource) for want in wanted}
    return [
        (group, resource)
        for group, resource in resources
        if named & {(group, "*"), ("*", "*")} and not named & {(group, resource), ("*", resource)}
    ]


def _all_but(resources: Iterable[tuple[str, str]]) -> str:
    """A CEL condition that leaves these resources out of wildcards, which webhook rules cannot do."""
    names = [f"{group}/{resource}" for group, resource in resources]
    return f'!(request.resource.group + "/" + request.resource.resource in {json.dumps(names)})' if names else ""


def _metadata_changes(wanted: Collection[Want]) -> str:
    """A CEL condition that keeps back updates of a subresource that no rule names, unless they change what is read.

    With no annotation wanted, the text must stay that of the releases which know only labels.
    """
    if not any(want.conditional for want in wanted):
        return ""
    updates = [want for want in wanted if want.subresource and want.operation == "UPDATE"]
    annotated = [want for want in updates if want.annotation]
    globbed = [want for want in updates if want.annotation_glob]
    labels = " != ".join(f"(has({each}.metadata.labels) ? {each}.metadata.labels : {{}})" for each in _SIDES)
    annotation = " != ".join(
        f"(has({held}) && named[3] in {held} ? [{held}[named[3]]] : [])"
        for held in (f"{each}.metadata.annotations" for each in _SIDES)
    )
    tests = [
        "!has(request.subResource)",
        'request.operation != "UPDATE"',
        _one_of([want for want in updates if not want.conditional]),
        _one_of([want for want in updates if want.labels_only], labels) if annotated or globbed else labels,
        _one_of(annotated, annotation),
        _prefix_changes(globbed) if globbed else "",
    ]
    return " || ".join(filter(None, tests))


def _prefix_changes(wanted: Collection[Want]) -> str:
    """A CEL test that a write changes an annotation with a wanted prefix, as `engine.indirect` tests it."""
    new, old = (f"(has({each}.metadata.annotations) ? {each}.metadata.annotations : {{}})" for each in _SIDES)
    by_system = f"{json.dumps(SYSTEM_USERS)}.exists(user, request.userInfo.username.startsWith(user))"
    counts = f"key.startsWith(named[3]) && !{json.dumps(NETWORK_ANNOTATIONS)}.exists(own, key.startsWith(own))"
    changes = [
        f"size(new) > {_MAX_COMPARED_KEYS}",
        f"size(old) > {_MAX_COMPARED_KEYS}",
        f"new.exists(key, (!(key in old) || old[key] != new[key]) && {counts})",
        f"old.exists(key, !(key in new) && {counts})",
    ]
    # A list of one item gives a value a name.
    differs = f"[{new}].exists(new, [{old}].exists(old, new != old && ({' || '.join(changes)})))"
    return f"!(has(request.userInfo.username) && {by_system}) && {_one_of(wanted, differs)}"


def _one_of(wanted: Collection[Want], *also: str) -> str:
    """A CEL test that a request is for one of these subresources. `also` must hold too.

    That has an annotation's key, or its prefix, as named[3].
    """
    named = {(want.group, want.resource, want.subresource, *_key_of(want)) for want in wanted}
    parts = enumerate(("resource.group", "resource.resource", "subResource"))
    fits = " && ".join([*(f'named[{index}] in ["*", request.{part}]' for index, part in parts), *also])
    return f"{json.dumps(sorted(named))}.exists(named, {fits})" if named else ""


def _key_of(want: Want) -> list[str]:
    key = want.annotation or want.annotation_glob
    return [key.removesuffix("*")] if key else []
