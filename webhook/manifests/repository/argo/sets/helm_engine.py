"""Runs Go templates in helm, which has the same engine and Sprig functions as Argo CD, through a temporary chart."""

import base64
import json
import os
import tempfile
from collections.abc import Sequence
from typing import Final

from webhook.documents.files import CHART
from webhook.manifests.repository.argo.sets.go_template import GoTemplate
from webhook.manifests.repository.argo.sets.rows import Row
from webhook.manifests.repository.files.tree import Repository
from webhook.manifests.repository.model import ChartBuild, RenderOptions, Values
from webhook.manifests.repository.render import render

_CHART_FILES: Final = {
    CHART: "apiVersion: v2\nname: applicationset\nversion: 0.0.0\n",
    # In base64, since helm removes `<no value>` from what it prints.
    "templates/results.yaml": """\
{{- define "normalize" }}{{ regexReplaceAll "[^-a-z0-9.]" (lower .) "-" | trunc 253 | trimAll "-." }}{{ end -}}
apiVersion: v1
kind: Results
results:
{{- range fromJsonArray .Values.jobs }}
- "{{ include (print $.Template.BasePath "/" (first .)) (last .) | b64enc }}"
{{- end }}
""",
}


def run_templates(jobs: Sequence[tuple[GoTemplate, Row]]) -> list[str]:
    """The result of each template for its row, from one run of helm. Raises `InputError`."""
    names = {template: f"_{number}" for number, template in enumerate(dict.fromkeys(each for each, _ in jobs))}
    calls = [json.dumps([names[template], template.parameters(row)]) for template, row in jobs]
    distinct = list(dict.fromkeys(calls))
    files = _CHART_FILES | {f"templates/{name}": template.for_helm for template, name in names.items()}
    with tempfile.TemporaryDirectory(prefix="admit-") as folder:
        os.mkdir(os.path.join(folder, "templates"))
        for name, text in files.items():
            with open(os.path.join(folder, name), "w", encoding="utf-8", errors="replace") as stream:
                stream.write(text)
        build = ChartBuild(chart=folder, values=[Values({"jobs": f"[{','.join(distinct)}]"})])
        [chunk] = render(build, Repository(folder), RenderOptions()).chunks
    results = dict(zip(distinct, chunk.documents()[0].value["results"], strict=True))
    return [base64.b64decode(results[call]).decode(errors="replace") for call in calls]
