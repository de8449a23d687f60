"""Where the API server is and how to sign in. lightkube does the work; this finds files as kubectl does."""

import os
import ssl
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import msgspec
import yaml
from lightkube import ConfigError, KubeConfig, SingleConfig
from lightkube.config.client_adapter import ConnectionParams
from lightkube.config.models import NameValue, UserExec

from webhook.errors import InputError, Problem
from webhook.text import suggest


def in_cluster() -> SingleConfig:
    try:
        config = KubeConfig.from_service_account().get()
    except (ConfigError, KeyError, OSError) as error:
        hint = "outside a pod, name a file with --kubeconfig"
        raise InputError(Problem(f"this process has no service account: {error}", hint)) from None
    assert config is not None
    return config


def from_files(path: str | os.PathLike[str] | None, context: str | None) -> SingleConfig:
    """`path`, else the files in KUBECONFIG, else ~/.kube/config, else the pod's service account."""
    names = [path] if path else (os.environ.get("KUBECONFIG") or "~/.kube/config").split(os.pathsep)
    files = [file for name in names if name and (file := Path(name).expanduser()).exists()]
    if not files:
        if not path and "KUBERNETES_SERVICE_HOST" in os.environ:
            return in_cluster()
        raise InputError(Problem(f"no kubeconfig at {', '.join(map(str, names))}", "name one with --kubeconfig"))
    merged = KubeConfig(clusters={}, contexts={})
    for part in map(_read, reversed(files)):  # The first file to define a name wins.
        merged.clusters |= part.clusters
        merged.users |= part.users
        merged.contexts |= part.contexts
        merged.current_context = part.current_context or merged.current_context
    name = context or merged.current_context
    if name not in merged.contexts:
        fault = f'there is no context "{name}"' if name else "no context is selected"
        raise InputError(Problem(fault, suggest(name or "", merged.contexts), file=str(files[0])))
    try:
        config = merged.get(name)
    except KeyError as error:
        raise InputError(Problem(f'context "{name}" names {error}, which is not defined', file=str(files[0]))) from None
    assert config is not None
    return config


def _read(file: Path) -> KubeConfig:
    try:
        data = yaml.safe_load(file.read_bytes()) or {}
        config = KubeConfig.from_dict(data | {key: data.get(key) or [] for key in ("clusters", "contexts", "users")})
    except OSError as error:
        raise InputError(Problem(f"cannot read it: {error.strerror}", file=str(file))) from None
    except (yaml.YAMLError, msgspec.ValidationError, ValueError, TypeError, KeyError, AttributeError):
        # The parser's own message would quote the file, which holds credentials.
        raise InputError(Problem("this is not a kubeconfig", "check it: kubectl config view", str(file))) from None

    def beside(name: str | None) -> str | None:
        return name and str(file.absolute().parent / name)

    for cluster in config.clusters.values():
        cluster.certificate_auth = beside(cluster.certificate_auth)
    for user in config.users.values():
        user.client_cert, user.client_key = beside(user.client_cert), beside(user.client_key)
        user.token_file = beside(user.token_file)
        if user.exec:
            _adapt_plugin(user.exec)
    return config


def _adapt_plugin(plugin: UserExec) -> None:
    """lightkube refuses v1 credential plugins, which answer just as v1beta1 ones do if told their version."""
    info = {"apiVersion": plugin.apiVersion, "kind": "ExecCredential", "spec": {"interactive": False}}
    plugin.env = [*(plugin.env or []), NameValue("KUBERNETES_EXEC_INFO", msgspec.json.encode(info).decode())]
    plugin.apiVersion = "client.authentication.k8s.io/v1beta1"


def transport_options(config: SingleConfig) -> dict[str, Any]:
    if config.user is None:
        raise InputError(f'context "{config.context_name}" of the kubeconfig names no user')
    # Like kubectl, never send a local cluster's traffic to a proxy.
    local = urlsplit(config.cluster.server).hostname in ("localhost", "127.0.0.1", "::1")
    try:
        options = ConnectionParams(trust_env=not local).httpx_params(config)
    except (ConfigError, OSError, ValueError) as error:
        raise InputError(f'cannot use the credentials of context "{config.context_name}": {error}') from None
    # Python 3.13 turns this on, and it refuses the CAs of many clusters, which kubectl accepts.
    options["verify"].verify_flags &= ~ssl.VERIFY_X509_STRICT
    return options
