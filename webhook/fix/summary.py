"""What `admit fix` tells people: what it changed, what to try out, what is left and why, and patches that would do."""

from collections.abc import Iterable, Iterator
from typing import Final

from webhook.base.data import Object
from webhook.base.text import count, printable, some_of
from webhook.documents.files import drafted
from webhook.fix.run import Fixer
from webhook.reports.terminal import Paint

_MOST_NAMES: Final = 3


def render_summary(fixer: Fixer, is_written: bool, paint: Paint) -> str:
    changed = _grouped(
        (step.edits[0].site.file, f"{step.subject.checked.resource}: {proposal.summary}{_moved(step.moved)}")
        for step in fixer.made
        for proposal in step.proposals
    )
    cautions = _grouped(
        (caution, str(step.subject.checked.resource))
        for step in fixer.made
        for proposal in step.proposals
        for caution in proposal.cautions
    )
    left = [*_left(fixer)]
    lines = _section("Changed:" if is_written else "Would change:", "bold green", changed, paint)
    lines += _section("Try out:", "bold yellow", _in_one_line(cautions), paint)
    lines += _section("Left:", "bold red", _in_one_line(_grouped(left)), paint)
    if any(entry.point for entry in fixer.last.entries.values()):
        with drafted(fixer.contents()):
            lines += _patch_lines(fixer, paint)
    fixed = sum(len(proposal.findings) for step in fixer.made for proposal in step.proposals)
    totals = f"{'Fixed' if is_written else 'Would fix'} {count(fixed, 'finding')} in {count(len(fixer.files), 'file')}"
    lines.append(f"{totals if fixed else 'Changed nothing'}{f'; {len(left):,} left' if left else ''}.")
    return "\n".join(lines) + "\n"


def _moved(why: str) -> str:
    return why and f" (as a patch, since {why})"


def _grouped(pairs: Iterable[tuple[str, str]]) -> dict[str, list[str]]:
    groups: dict[str, dict[str, None]] = {}
    for heading, item in pairs:
        groups.setdefault(heading, {})[item] = None
    return {heading: [*items] for heading, items in groups.items()}


def _in_one_line(groups: dict[str, list[str]]) -> dict[str, list[str]]:
    return {heading: [some_of(names, _MOST_NAMES)] for heading, names in groups.items()}


def _section(title: str, style: str, groups: dict[str, list[str]], paint: Paint) -> list[str]:
    lines = [paint(title, style)]
    for heading, items in groups.items():
        lines += [f"  {printable(heading)}", *(f"    {paint(item, 'dim')}" for item in items)]
    return [*lines, ""] if groups else []


def _left(fixer: Fixer) -> Iterator[tuple[str, str]]:
    """For each finding that remains, its rule with the reason, and its object."""
    for subject in fixer.last.objects.values():
        reasons = list(subject.advice.left)
        for proposal in subject.advice.proposals:
            refusal = fixer.refusal(subject, proposal)
            why = refusal.why if refusal else "another remedy keeps undoing it"
            reasons += [(rule, why) for rule, _ in proposal.findings]
        yield from ((f"{rule}: {why}", str(subject)) for rule, why in reasons)


def _patch_lines(fixer: Fixer, paint: Paint) -> Iterator[str]:
    by_entry: dict[str, list[Object]] = {}
    for subject in fixer.last.objects.values():
        refusals = [(each, fixer.refusal(subject, each)) for each in subject.advice.proposals]
        # A patch that was tried and did harm is no advice.
        proposals = [each for each, why in refusals if why and not (why.was_moved and why.is_shared)]
        if patch := fixer.patch_for(subject, proposals):
            by_entry.setdefault(subject.checked.entry, []).append(patch)
    for entry, patches in by_entry.items():
        from webhook.fix.patches import instructions  # Plain files save the imports of kustomize's parts.

        point = fixer.last.entries[entry].point
        assert point
        words, text = instructions(patches, point)
        yield from (paint(f"{words}:", "bold"), "", *(f"    {printable(line)}" for line in text.splitlines()), "")
