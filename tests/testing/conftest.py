import json
import textwrap

import pytest
from click.testing import CliRunner

from webhook.cli import main

POLICY = """\
apiVersion: admit.dev/v1
kind: Policy
metadata: {name: team}
spec:
  match: {kinds: [Workload]}
  params: {teams: [shop, café]}
  rules:
    - name: known-team
      assert: contains(params.teams, object.metadata.labels.team)
      message: team {{ object.metadata.labels.team }} is not known
    - name: tagged
      when: object.metadata.labels.team != 'café'
      forEach: container in containers
      assert: contains(container.image, ':')
      message: container "{{ container.name }}" has no tag
"""
HEAD = """\
apiVersion: admit.dev/v1
kind: Test
metadata: {name: suite}
spec:
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: web, labels: {team: shop}}
    spec: {containers: [{name: app, image: "app:1"}]}
"""


class Project:
    """The working folder, which holds team.yaml."""

    def __init__(self, folder):
        self.folder = folder
        self.write("team.yaml", POLICY)

    def write(self, name, text):
        file = self.folder / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text if isinstance(text, str) else json.dumps(text), "utf-8")
        return file

    def cases(self, *cases, spec=""):
        """Writes team.test.yaml. Each case is the inside of a flow map, and gets a name."""
        listed = "".join(f"    - {{name: case {number}, {case}}}\n" for number, case in enumerate(cases))
        return self.write("team.test.yaml", f"{HEAD}{textwrap.indent(spec, '  ')}\n  cases:\n{listed}")

    def rule(self, kinds, assertion, **spec):
        """Replaces the policy with one of one rule."""
        spec = {"match": {"kinds": kinds}, "rules": [{"name": "rule", "assert": assertion}], **spec}
        head = {"apiVersion": "admit.dev/v1", "kind": "Policy", "metadata": {"name": "team"}}
        self.write("team.yaml", {**head, "spec": spec})

    def run(self, *args):
        return CliRunner().invoke(main, ["test", *(args or ".")], catch_exceptions=False)


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Project(tmp_path)
