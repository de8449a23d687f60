"""`validate.podSecurity`. It is refused until the Pod Security policies that it runs on are bundled."""

from collections.abc import Sequence

from webhook.data import Path
from webhook.kyverno import model
from webhook.kyverno.errors import Unsupported
from webhook.kyverno.frame import Frame
from webhook.kyverno.outcome import Outcome
from webhook.kyverno.scope import Needs

Exclusion = model.Exclusion


def compile_exclusions(exclusions: list[Exclusion], at: Path) -> list[Exclusion]:
    return exclusions


class PodSecurity:
    def __init__(self, spec: model.PodSecurity, needs: Needs, at: Path) -> None:
        raise Unsupported(at, "podSecurity")

    def judge(self, frame: Frame, excepted: Sequence[Exclusion]) -> Outcome | None:
        raise NotImplementedError
