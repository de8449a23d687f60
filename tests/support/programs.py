"""What tests need from outside the repository. Where it is missing they skip, and say how to get it."""

import fcntl
import functools
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
SHARED = Path(os.environ.get("ADMIT_SHARED") or ROOT.parent / "shared")
TOOLS = ROOT / ".tools"

_PACKAGES = {
    "etcd": "etcd",
    "kube-apiserver": "kubernetes-server=1.34",
    "kube-controller-manager": "kubernetes-server=1.34",
    "kubectl": "kubernetes-client=1.34",
    "helm": "kubernetes-helm",
    "kustomize": "kustomize",
    "opa": "opa",
    "kyverno": "kyverno-cli=1.17.1",
    "conftest": "conftest",
}
#: Versions that stand beside another, each in a folder of its own: the name of the binary, and the package.
_VERSIONS = {
    "helm3": ("helm", "kubernetes-helm=3"),
    "cosign2": ("cosign", "cosign=2.6"),
    "cosign3": ("cosign", "cosign=3.0"),
}


def program(name):
    """The path of a program: from PATH, KUBEBUILDER_ASSETS or .tools/bin, where it is installed if need be."""
    if name in _VERSIONS:
        prefix, (binary, package) = TOOLS / name, _VERSIONS[name]
    else:
        prefix, binary, package = TOOLS, name, _PACKAGES.get(name)
    folders = [os.environ.get("PATH", ""), os.environ.get("KUBEBUILDER_ASSETS", "")]
    found = shutil.which(name, path=os.pathsep.join(filter(None, folders)))
    if name == "kubectl" and found and _minor_version(found) < 34:
        found = None  # The YAML reader is compared with kubectl, and older ones read some files otherwise.
    if found := found or shutil.which(binary, path=prefix / "bin"):
        return found
    if package is None:
        pytest.skip(f"{name} is not on PATH: install it with your system's package manager")
    failure = _install(prefix, package)
    if found := shutil.which(binary, path=prefix / "bin"):
        return found
    pytest.skip(f"{name} is missing ({failure}): put it on PATH, or install conda-forge's {package} in {prefix}")


@functools.cache
def _minor_version(kubectl):
    environment = {**os.environ, "KUBECONFIG": os.devnull}
    said = subprocess.run([kubectl, "version", "--client"], capture_output=True, text=True, env=environment).stdout
    version = re.search(r"v1\.(\d+)\.", said)
    return int(version[1]) if version else 0


@functools.cache
def _install(prefix, package):
    micromamba = shutil.which("micromamba")
    if not micromamba:
        return "there is no micromamba to install it with"
    with open(__file__) as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        # micromamba refuses to create an environment in a folder that has content, as .tools has after helm3.
        (prefix / "conda-meta").mkdir(parents=True, exist_ok=True)
        (prefix / "conda-meta" / "history").touch()
        command = [micromamba, "install", "-qy", "-p", prefix, "--override-channels", "-c", "conda-forge", package]
        return "micromamba said: " + subprocess.run(command, capture_output=True, text=True).stderr[-300:]


def shared(*parts):
    """A path in the shared folder. Skips the test, or at import the whole module, where it is absent."""
    path = SHARED.joinpath(*parts)
    if not path.exists():
        pytest.skip(f"{path} is absent (ADMIT_SHARED names the folder of test data)", allow_module_level=True)
    return path


def shared_files(pattern):
    """Cases for `parametrize`, one per path that matches a glob in the shared folder; a skip if none does."""
    paths = sorted(SHARED.glob(pattern))
    skip = pytest.mark.skip(reason=f"nothing matches {SHARED / pattern} (ADMIT_SHARED names the folder of test data)")
    return [pytest.param(p, id=str(p.relative_to(SHARED))) for p in paths] or [pytest.param(None, marks=skip)]


def install_all():
    """Prints where each program is, and fails if one cannot be had."""
    for name in (*_PACKAGES, *_VERSIONS):
        print(program(name))
