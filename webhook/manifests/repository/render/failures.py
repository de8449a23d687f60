"""What helm and kustomize say when they fail, as a problem in the file that they blame."""

import os
import re
from typing import Final

from webhook.base.errors import InputError, Problem
from webhook.documents.files import CHART
from webhook.manifests.repository.packages.kustomization import kustomization_file
from webhook.manifests.repository.render.chart_copy import ChartCopy
from webhook.manifests.repository.render.programs import ProgramError
from webhook.manifests.repository.render.workspace import Workspace

HELM_FAILED: Final = "helm template failed: "
_TEMPLATE = re.compile(r"[\w.-]/((?:charts/[\w.-]+/)*templates/[^\s:)]+)(?::(\d+))?").search
#: kustomize tries each resource as a file and as a folder, and reports both attempts at every level.
_ATTEMPTS = re.compile(
    r"""(?x) accumulating\ (?:resources|components):\ | accumulation\ err=' | accumulateDirectory:\ | \ &\{0x[^}]*\}
    | accumulating\ resources\ from\ '[^']*':\ '[^']*'\ must\ resolve\ to\ a\ file':[ ]
    | recursed\ accumulation\ of\ path\ '[^']*':\ (?=accumulat)
    | ':\ must\ build\ at\ directory:\ '[^']*':\ file\ is\ not\ directory"""
)


def helm_problem(error: ProgramError, copy: ChartCopy, workspace: Workspace) -> Problem:
    """A problem in the template that helm names, if that is a file in the repository, and else in Chart.yaml."""
    file, line, blamed = copy.source_of(CHART), 0, _TEMPLATE(str(error))
    if blamed and ".." not in blamed[1] and (found := copy.source_of(blamed[1])).endswith(os.path.basename(blamed[1])):
        file, line = found, int(blamed[2] or 0)
    return Problem(HELM_FAILED + _readable(str(error), workspace), "", file, line)


def kustomize_failure(error: ProgramError, file: str, workspace: Workspace) -> InputError:
    """An error in the innermost file or kustomization that kustomize names, and else in `file`."""
    said = _ATTEMPTS.sub("", str(error))
    if blamed := workspace.source_in(said):
        file = kustomization_file(blamed) or blamed
    return InputError(Problem(f"kustomize build failed: {_readable(said, workspace)}", "", file))


def _readable(said: str, workspace: Workspace) -> str:
    return workspace.secrets.hide(workspace.translate(said))
