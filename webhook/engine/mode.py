"""The webhook's mode, which softens the action of every rule."""

from typing import Final, Literal, TypeAlias

from webhook.engine.rule import Action

Mode: TypeAlias = Literal["enforce", "warn", "audit"]

SOFTENED: Final[dict[Mode, dict[Action, Action]]] = {
    "enforce": {"Deny": "Deny", "Warn": "Warn", "Audit": "Audit"},
    "warn": {"Deny": "Warn", "Warn": "Warn", "Audit": "Audit"},
    "audit": {"Deny": "Audit", "Warn": "Audit", "Audit": "Audit"},
}
