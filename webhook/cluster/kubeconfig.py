"""Where the API server is and how to sign in. lightkube signs in; this adds what it leaves out of a kubeconfig."""

import os
import ssl
from pathlib import Path
from typing import Annotated, Any, TypeAlias
from urllib.parse import quote, urlsplit

import httpx2
import msgspec
import yaml
from lightkube import ConfigError, KubeConfig, SingleConfig
from lightkube.config.client_adapter import ConnectionParams
from lightkube.config.models import Cluster, Context, NameValue, User, UserExec

from webhook.base.data import Object
from webhook.base.errors import InputError, Problem
from webhook.base.text import suggest

_HostName: TypeAlias = Annotated[str, msgspec.Meta(pattern=r"^[\w.:-]*$")]


class _Cluster(Cluster):
    tls_server_name: _HostName | None = msgspec.field(name="tls-server-name", default=None)
    proxy_url: str | None = msgspec.field(name="proxy-url", default=None)
    extensions: list[Object] | None = None


class _Plugin(UserExec):
    provideClusterInfo: bool = False


class _User(User):
    exec: _Plugin | None = None
    as_user: str | None = msgspec.field(name="as", default=None)
    as_uid: str | None = msgspec.field(name="as-uid", default=None)
    as_groups: list[str] | None = msgspec.field(name="as-groups", default=None)
    as_extra: dict[str, list[str] | None] | None = msgspec.field(name="as-user-extra", default=None)


def in_cluster() -> SingleConfig:
    try:
        config = KubeConfig.from_service_account().get()
    except (ConfigError, KeyError, OSError) as error:
        hint = "outside a pod, name a file with --kubeconfig"
        raise InputError(Problem(f"this process has no service account: {error}", hint)) from None
    assert config is not None
    return config


def from_files(path: str | os.PathLike[str] | None, context: str | None) -> SingleConfig:
    """Read a context from `path`, else KUBECONFIG, else ~/.kube/config, else use the pod's service account."""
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
        clusters, users = _entries(data, "cluster", _Cluster, file), _entries(data, "user", _User, file)
        contexts = _entries(data, "context", Context, file)
        current = msgspec.convert(data.get("current-context") or "", str)
    except OSError as error:
        raise InputError(Problem(f"cannot read it: {error.strerror}", file=str(file))) from None
    except (yaml.YAMLError, msgspec.ValidationError, ValueError, TypeError, KeyError, AttributeError, RecursionError):
        # The parser's own message would quote the file, which holds credentials.
        raise InputError(Problem("this is not a kubeconfig", "check it: kubectl config view", str(file))) from None

    def beside(name: str | None) -> str | None:
        return name and str(file.absolute().parent / name)

    for cluster in clusters.values():
        cluster.certificate_auth = beside(cluster.certificate_auth)
    for user in users.values():
        user.client_cert, user.client_key = beside(user.client_cert), beside(user.client_key)
        user.token_file = beside(user.token_file)
        if user.exec and os.sep in user.exec.command:
            user.exec.command = str(beside(user.exec.command))
    return KubeConfig(clusters=clusters, contexts=contexts, users=users, current_context=current)


def _entries(data: Object, key: str, model: type, file: Path) -> dict[str, Any]:
    """The clusters, users or contexts of one file, by name."""
    entries: dict[str, Any] = {}
    for entry in data.get(f"{key}s") or []:
        if (name := entry["name"]) in entries:
            raise InputError(Problem(f'the {key} "{name}" is defined twice', file=str(file)))
        entries[name] = msgspec.convert(entry[key], model)
    return entries


def _adapt_plugin(plugin: _Plugin, cluster: _Cluster) -> UserExec:
    """Pass a credential plugin off as v1beta1, since lightkube refuses v1. The plugin is told its real version."""
    spec: Object = {"interactive": False}
    if plugin.provideClusterInfo:
        spec["cluster"] = about = msgspec.to_builtins(cluster)
        if authority := about.pop("certificate-authority", None):
            about["certificate-authority-data"] = Path(authority).read_bytes()
        extensions = {each["name"]: each.get("extension") for each in about.pop("extensions", None) or []}
        about["config"] = extensions.get("client.authentication.k8s.io/exec")
    info = {"apiVersion": plugin.apiVersion, "kind": "ExecCredential", "spec": spec}
    env = [*(plugin.env or []), NameValue("KUBERNETES_EXEC_INFO", msgspec.json.encode(info).decode())]
    return UserExec("client.authentication.k8s.io/v1beta1", plugin.command, env, plugin.args)


def _impersonation(user: _User) -> list[tuple[str, str]]:
    """The headers with which the API server swaps the credentials' identity for the one in `as`."""
    headers = [("Impersonate-Uid", user.as_uid)] if user.as_uid else []
    headers += [("Impersonate-Group", group) for group in user.as_groups or []]
    for key, values in (user.as_extra or {}).items():
        headers += [(f"Impersonate-Extra-{quote(key, safe='')}", value) for value in values or []]
    if user.as_user:
        return [("Impersonate-User", user.as_user), *headers]
    if user.as_uid or user.as_groups or user.as_extra:
        raise ValueError('"as-uid", "as-groups" and "as-user-extra" need "as"')
    return []


def http_client(config: SingleConfig, **options: Any) -> httpx2.AsyncClient:
    """An HTTP client with the context's credentials, impersonation, proxy and TLS settings."""
    if config.user is None:
        raise InputError(f'context "{config.context_name}" of the kubeconfig names no user')
    # A pod's service account comes as lightkube's own types.
    cluster = msgspec.convert(msgspec.to_builtins(config.cluster), _Cluster)
    user = msgspec.convert(msgspec.to_builtins(config.user), _User)

    async def name_server(request: httpx2.Request) -> None:
        request.extensions["sni_hostname"] = cluster.tls_server_name

    try:
        if (user.client_cert or user.client_cert_data) and not (user.client_key or user.client_key_data):
            raise ValueError("the client certificate has no key")
        server = urlsplit(cluster.server)
        # Like kubectl, keep a local cluster's traffic from the environment's proxy.
        local = server.hostname in ("localhost", "127.0.0.1", "::1")
        parameters = ConnectionParams(trust_env=not local, proxy=cluster.proxy_url or None)
        signer = msgspec.structs.replace(user, exec=user.exec and _adapt_plugin(user.exec, cluster))
        options = parameters.httpx_params(config._replace(user=signer)) | options
        # Python 3.13 turns this on, and it refuses the CAs of many clusters, which kubectl accepts.
        options["verify"].verify_flags &= ~ssl.VERIFY_X509_STRICT
        if server.scheme != "https" and (cluster.proxy_url or not local):
            options["auth"] = None  # Like kubectl, send no credentials in the clear.
        headers = httpx2.Headers([("User-Agent", "admit"), *_impersonation(user)], encoding="utf-8")
        hooks = {"request": [name_server] if cluster.tls_server_name else []}
        return httpx2.AsyncClient(**options, headers=headers, event_hooks=hooks)
    except httpx2.InvalidURL as error:
        raise InputError(f"the kubeconfig's server or proxy is not a URL: {error}") from None
    except (ConfigError, OSError, ValueError, KeyError, ImportError) as error:
        raise InputError(f'cannot use the credentials of context "{config.context_name}": {error}') from None
