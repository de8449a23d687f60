"""The manual holds together: its links lead somewhere, and the policies that it shows are sound."""

import re
import shlex

import pytest

from tests.support import ROOT, run_admit

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("*/README.md")]
PAGES = sorted(page for page in PAGES if not page.parent.name.startswith("."))


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
    broken = []
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(f"{path}#{anchor}")
    assert broken == []


@pytest.mark.parametrize("page", ["README.md", "docs/policies.md", "docs/exceptions.md"])
def test_policies_shown_pass_lint(page, tmp_path):
    shown = re.findall(r"```yaml\n(apiVersion: admit.dev/v1\n.*?)```", (ROOT / page).read_text(), re.DOTALL)
    (tmp_path / "shown.yaml").write_text("---\n".join(shown))
    result = run_admit("lint", "--strict", tmp_path)
    assert result.returncode == 0, result.stdout + result.stderr


def test_the_readme_shows_a_real_denial_and_its_fix():
    (session,) = re.findall(r"```console\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
    commands = re.findall(r"^\$ admit (.*)\n((?:[^$].*\n)*)", session, re.MULTILINE)
    assert [command.split()[0] for command, _ in commands] == ["check", "fix"]
    for command, shown in commands:
        printed = run_admit(*shlex.split(command), cwd=ROOT).stdout
        assert re.fullmatch(".*".join(map(re.escape, shown.split("...\n"))), printed, re.DOTALL), printed
