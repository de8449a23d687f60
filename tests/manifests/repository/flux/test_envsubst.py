import subprocess

import pytest

from webhook.base.errors import InputError
from webhook.manifests.repository.flux.envsubst import expand

VALUES = {"v": "ab/Cd.ab.tar", "up": "ABC", "empty": "", "hidden": "${hidden}", "part": "a.${hidden}"}
SHARED_WITH_BASH = [
    r"${v}",
    r"x${v}y${up}",
    r"${v:=d}",
    r"${a:=d}",
    r"${b:-d}",
    r"${c=d}",
    r"${empty:-d}",
    r"${d:-${up}}",
    r"${e:-${f:-x}y}",
    r"${g:-}",
    r"{${up}}",
    r"${v:1}",
    r"${v:1:2}",
    r"${v:1:-1}",
    r"${v:40}",
    r"${v:2:40}",
    r"${#v}",
    r"${#empty}",
    r"${v^}",
    r"${v^^}",
    r"${up,}",
    r"${up,,}",
    r"${v#*b}",
    r"${v##*b}",
    r"${v%.*}",
    r"${v%%.*}",
    r"${v#x}",
    r"${v#[a-c]?}",
    r"${v%%*}",
    r"${v/ab/x}",
    r"${v//ab/x}",
    r"${v/#ab/x}",
    r"${v/#Cd/x}",
    r"${v/%tar/x}",
    r"${v/%ab/x}",
    r"${v//ab/}",
    r"${v//\//-}",
    r"${v/ab/${up}}",
    r"${v/#/x}",
]


def test_forms_give_what_bash_gives():
    script = "\n".join(f'echo "{form}"' for form in SHARED_WITH_BASH)
    printed = subprocess.run(["/bin/bash", "-c", script], env=VALUES, capture_output=True, text=True, check=True)
    found = {form: expand(form, VALUES.get) for form in SHARED_WITH_BASH}
    assert found == dict(zip(SHARED_WITH_BASH, printed.stdout.splitlines(), strict=True))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        pytest.param("$v $(v) $", "$v $(v) $", id="braces-are-needed"),
        pytest.param("$${v} $$v $$${up}", "$${v} $v $ABC", id="escapes"),
        pytest.param("${empty=d}", "d", id="empty-counts-as-unset"),
        pytest.param("${unset} ${unset^^} ${#unset}", "${unset} ${unset} ${unset}", id="unset-is-unknown"),
        pytest.param("${hidden:=d} ${hidden:1}", "${hidden} ${hidden}", id="unknown-despite-a-default"),
        pytest.param("${part} ${part^^}", "a.${hidden} ${part}", id="partly-unknown"),
        pytest.param("${unset:-${hidden}} ${v/a/${hidden}}", "${hidden} ${v}", id="unknown-argument"),
        pytest.param("$$${hidden}", "${hidden}", id="unknown-never-looks-escaped"),
        pytest.param("${v:+x} ${v:?x}", "${v} ${v}", id="unsupported"),
        pytest.param("${} ${a.b} } ${v ${up}", "${} ${a.b} } ${v ABC", id="malformed"),
    ],
)
def test_forms_of_fluxs_own(text, expected):
    assert expand(text, VALUES.get) == expected


@pytest.mark.parametrize("text", ["${big}" * 20, "${big//a/${big}}"])
def test_growth_is_limited(text):
    with pytest.raises(InputError, match="more than 16 MiB"):
        expand(text, {"big": "a" * 2**20}.get)
