"""The status for people: the policies, what is not in force, and the health of the webhook."""

import json
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Final

import msgspec

from webhook.base.data import JSON, Object
from webhook.base.text import count, printable, shorten, some_of
from webhook.kube.selectors import NAME_LABEL
from webhook.reports.terminal import Paint, painter, table, wants_colour
from webhook.status.model import NotInForce, PolicyStatus, Status

_STYLES: Final = {"Deny": "bold red", "Warn": "bold yellow", "Audit": "bold blue"}
_OPERATORS: Final = {"In": "in", "NotIn": "notin", "Exists": "exists", "DoesNotExist": "is absent"}
_MOST_NAMED: Final = 8


def render_text(status: Status) -> str:
    paint = painter(wants_colour())
    sections = [_heading, _policies, _exceptions, _not_in_force, _webhook, _conclusion]
    return "\n\n".join(filter(None, ("\n".join(section(status, paint)) for section in sections))) + "\n"


def _heading(status: Status, paint: Paint) -> Iterator[str]:
    if status.instance:
        mode = f", in the mode {status.mode}" if status.mode else ""
        mode += ", with mutation on" if status.mutation else ""
        yield paint(f'Admit "{status.instance}" at {status.server}{mode}', "bold")
    if status.mode not in ("", "enforce"):
        yield paint("Nothing is denied in this mode, whatever a policy or an override says.", "bold yellow")
    if not status.reviewed:
        yield f'The webhook is not sent the requests of namespace "{status.namespace}", so no policy applies there.'


def _policies(status: Status, paint: Paint) -> Iterator[str]:
    if status.policies is None or not status.reviewed:
        return
    where = f' in namespace "{status.namespace}"' if status.namespace else ""
    yield paint(f"{count(len(status.policies), 'policy', 'policies')} in force{where}", "bold")
    for policy in status.policies:
        actions = "/".join(paint(action, _STYLES[action]) for action in policy.actions)
        actions = ", ".join(filter(None, [actions, "mutates" if policy.mutates else ""]))
        yield f"  {paint(policy.name, 'bold')}  {actions}  {paint(policy.source, 'dim')}"
        yield from _labelled(_details(policy), "    ", paint)


def _details(policy: PolicyStatus) -> Iterator[tuple[str, str]]:
    yield from (("match", _words(block)) for block in policy.match)
    yield from (("exclude", _words(block)) for block in policy.exclude)
    for override in policy.overrides:
        mutation = {True: "mutation on", False: "mutation off", None: ""}[override.mutate]
        change = ", ".join(filter(None, [override.action, mutation, _params(override.params)]))
        yield "override", f"{change or 'no change'} for {_words(override.match)}"
    if any(rule.actions != policy.actions for rule in policy.rules):
        yield "rules", ", ".join(f"{rule.name} {'/'.join(rule.actions) or 'mutates'}" for rule in policy.rules)
    yield "params", _params(policy.params)
    yield "exceptions", some_of(policy.exceptions, _MOST_NAMED)
    yield "see", policy.link


def _exceptions(status: Status, paint: Paint) -> Iterator[str]:
    if status.exceptions:
        yield paint(f"{count(len(status.exceptions), 'exception')} in force", "bold")
    for each in status.exceptions:
        until = f"until {each.expires}" if each.expires else "no expiry"
        yield f"  {paint(each.name, 'bold')}  {until}  {paint(each.source, 'dim')}"
        names = [("policies", ", ".join(each.policies)), ("rules", ", ".join(each.rules))]
        matches = [("match", _words(block)) for block in each.match]
        yield from _labelled([*names, *matches, ("reason", each.reason)], "    ", paint)


def _not_in_force(status: Status, paint: Paint) -> Iterator[str]:
    if status.not_in_force:
        yield paint("Not in force as written", "bold")
    for each in _folded(status.not_in_force):
        yield f"  {paint(each.name, 'bold')}  {paint(each.state, 'bold red' if each.is_fault else 'bold yellow')}"
        yield from (f"    {printable(line)}" for line in each.reason.split("\n"))


def _folded(entries: list[NotInForce]) -> Iterator[NotInForce]:
    """The entries, with one for all of a state that tends to come by the hundred for a single reason."""
    for state, group in groupby(sorted(entries, key=lambda each: each.state), lambda each: each.state):
        alike = [*group]
        if state in ("unused", "unwatched") and len(alike) > _MOST_NAMED:
            reason = f"the first: {alike[0].reason}\n-o json lists each"
            yield NotInForce(name=some_of([each.name for each in alike], _MOST_NAMED), state=state, reason=reason)
        else:
            yield from alike


def _webhook(status: Status, paint: Paint) -> Iterator[str]:
    if (registration := status.registration) is None:
        return
    yield paint("Webhook", "bold")
    selector = _value(registration.namespace_selector).replace(f"{NAME_LABEL} ", "name ")
    facts = [
        ("is sent", some_of([*registration.resources], 2 * _MOST_NAMED) or "nothing"),
        ("namespaces", selector or "all"),
        ("conditions", ", ".join(registration.match_conditions)),
        ("if down", f"failurePolicy {registration.failure_policy}, after {registration.timeout_seconds} s"),
        *(("CA", f"{each.subject}, until {each.expires}") for each in status.authorities),
    ]
    yield from _labelled(facts, "  ", paint)
    if rows := [(each.name, each.state, each.heartbeat, each.certificate_expires) for each in status.replicas]:
        yield from (
            f"  {line}" for line in table(("replica", "state", "heartbeat", "certificate until"), rows, paint, {})
        )


def _conclusion(status: Status, paint: Paint) -> Iterator[str]:
    sorts = (
        ("fault", "bold red", status.faults),
        ("unknown", "bold magenta", status.doubts),
        ("note", "dim", status.notes),
    )
    for label, style, texts in sorts:
        yield from (f"{paint(f'{label}:', style)} {printable(text)}" for text in texts)
    if broken := [each.name for each in status.not_in_force if each.is_fault]:
        yield f"{paint('fault:', 'bold red')} not in force as written: {printable(some_of(broken, _MOST_NAMED))}"
    if not status.exit_status():
        yield paint("The webhook is in working order.", "bold green")


def _labelled(facts: Iterable[tuple[str, str]], indent: str, paint: Paint) -> Iterator[str]:
    return (f"{indent}{paint(label.ljust(10), 'dim')}  {printable(text)}" for label, text in facts if text)


def _params(params: Object) -> str:
    return ", ".join(f"{name}={shorten(msgspec.json.encode(value).decode(), 80)}" for name, value in params.items())


def _words(block: Object) -> str:
    """A block of a `match` on one line."""
    if "all" in block:
        return "; ".join(map(_words, block["all"]))
    words = {key: _value([*map(_finding, each)] if key == "findings" else each) for key, each in block.items()}
    return "; ".join(f"{key} {text}" for key, text in words.items()) or "everything"


def _finding(entry: Object) -> str:
    """An entry of an exception's `findings`."""
    value = " not set" if entry.get("unset") else f" = {_flow(entry['value'])}" if "value" in entry else ""
    return f"{entry['field']}{value}" + (f" in {_flow(entry['item'])}" if entry.get("item") else "")


def _flow(value: JSON) -> str:
    if type(value) is dict:
        return "{" + ", ".join(f"{key}: {_flow(each)}" for key, each in value.items()) + "}"
    return f"[{', '.join(map(_flow, value))}]" if type(value) is list else json.dumps(value)


def _value(value: JSON) -> str:
    """Lists with commas, and label selectors much as kubectl writes them."""
    if type(value) is list:
        return ", ".join(map(_value, value))
    if type(value) is not dict:
        return str(value)
    if value.keys() <= {"matchLabels", "matchExpressions"}:
        return _value([each for each in value.values() if each])
    if {"key", "operator"} <= value.keys():
        values = f" ({_value(value['values'])})" if value.get("values") else ""
        return f"{value['key']} {_OPERATORS.get(value['operator'], value['operator'])}{values}"
    return ", ".join(f"{key}={_value(each)}" for key, each in value.items())
