"""A rule's `remedy`. Most runs apply none, so the code that parses and evaluates one is imported on first use."""

from functools import cached_property
from typing import TYPE_CHECKING

from webhook.documents.place import Place
from webhook.engine.request import Request
from webhook.engine.rule import Edit, Finding
from webhook.policy.model import RuleSpec
from webhook.policy.overrides import Overrides
from webhook.policy.rule import ParsedRule

if TYPE_CHECKING:
    from webhook.policy.remedy.edits import EditMaker
    from webhook.policy.remedy.steps import ParsedRemedy


class Remedy:
    """What `Rule.remedy` holds."""

    def __init__(self, spec: RuleSpec, place: Place, rule: ParsedRule, overrides: Overrides) -> None:
        self._spec, self._place, self._rule, self._overrides = spec, place, rule, overrides

    def __call__(self, request: Request, finding: Finding) -> list[Edit]:
        return self._maker.edits_for(request, finding)

    @cached_property
    def parsed(self) -> "ParsedRemedy":
        """Its steps. Raises `InputError`."""
        from webhook.policy.remedy.steps import ParsedRemedy

        return ParsedRemedy(self._spec, self._place, self._rule)

    @cached_property
    def _maker(self) -> "EditMaker":
        from webhook.policy.remedy.edits import EditMaker

        return EditMaker(self.parsed, self._rule, self._overrides)
