"""Where the API server is and who to be there: a context of a kubeconfig, or a pod's service account."""

import os
from pathlib import Path
from typing import Annotated, Any, Final, Literal, TypeAlias

import msgspec
from msgspec import Struct, field

from webhook.base.data import JSON, Object
from webhook.base.errors import InputError, Problem
from webhook.base.text import suggest
from webhook.documents.files import read_bytes
from webhook.documents.reader import read_documents

SERVICE_ACCOUNT: Final = Path("/var/run/secrets/kubernetes.io/serviceaccount")

_HostName: TypeAlias = Annotated[str, msgspec.Meta(pattern=r"^[\w.:-]*\Z")]


class Cluster(Struct, rename="kebab", omit_defaults=True):
    server: str = ""
    tls_server_name: _HostName = ""
    insecure_skip_tls_verify: bool = False
    certificate_authority: str = ""
    certificate_authority_data: str = ""
    proxy_url: str = ""
    disable_compression: bool = False
    extensions: list[Object] = []


class Variable(Struct):
    name: str
    value: str = ""


class Plugin(Struct, rename="camel"):
    """A program that prints credentials: a user's `exec`."""

    api_version: str = ""
    command: str = ""
    args: list[str] = []
    env: list[Variable] = []
    install_hint: str = ""
    provide_cluster_info: bool = False
    interactive_mode: Literal["", "Never", "IfAvailable", "Always"] = ""


class AuthProvider(Struct):
    name: str = ""
    config: dict[str, str] = {}


class User(Struct, rename="kebab"):
    token: str = ""
    token_file: str = field(name="tokenFile", default="")
    username: str = ""
    password: str = ""
    client_certificate: str = ""
    client_certificate_data: str = ""
    client_key: str = ""
    client_key_data: str = ""
    exec: Plugin | None = None
    auth_provider: AuthProvider | None = None
    as_user: str = field(name="as", default="")
    as_uid: str = ""
    as_groups: list[str] = []
    as_user_extra: dict[str, list[str]] = {}


class Context(Struct, frozen=True):
    """A context, with the cluster and the user that it names. Its paths are absolute."""

    name: str
    cluster: Cluster
    user: User
    namespace: str


class _ContextEntry(Struct):
    cluster: str = ""
    user: str = ""
    namespace: str = ""


class _Kubeconfig(Struct):
    clusters: dict[str, Cluster] = {}
    users: dict[str, User] = {}
    contexts: dict[str, _ContextEntry] = {}
    current: str = ""


def in_cluster() -> Context:
    try:
        host, port = os.environ["KUBERNETES_SERVICE_HOST"], os.environ["KUBERNETES_SERVICE_PORT"]
        namespace = (SERVICE_ACCOUNT / "namespace").read_text().strip()
    except (KeyError, OSError) as error:
        hint = "outside a pod, name a file with --kubeconfig"
        raise InputError(Problem(f"this process has no service account: {error}", hint)) from None
    server = f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}"
    cluster = Cluster(server, certificate_authority=str(SERVICE_ACCOUNT / "ca.crt"))
    return Context("in-cluster", cluster, User(token_file=str(SERVICE_ACCOUNT / "token")), namespace)


def from_files(path: str | os.PathLike[str] | None, context: str | None) -> Context:
    """Read a context from `path`, else KUBECONFIG, else ~/.kube/config, else use the pod's service account."""
    names = [path] if path else (os.environ.get("KUBECONFIG") or "~/.kube/config").split(os.pathsep)
    files = [file for name in names if name and (file := Path(name).expanduser()).exists()]
    if not files:
        if not path and "KUBERNETES_SERVICE_HOST" in os.environ:
            return in_cluster()
        raise InputError(Problem(f"no kubeconfig at {', '.join(map(str, names))}", "name one with --kubeconfig"))
    merged = _Kubeconfig()
    for part in map(_read, reversed(files)):  # The first file to define a name wins.
        merged.clusters |= part.clusters
        merged.users |= part.users
        merged.contexts |= part.contexts
        merged.current = part.current or merged.current
    name = context or merged.current
    if name not in merged.contexts:
        fault = f'there is no context "{name}"' if name else "no context is selected"
        raise InputError(Problem(fault, suggest(name, merged.contexts), file=str(files[0])))
    entry = merged.contexts[name]
    if entry.cluster not in merged.clusters:
        fault = f'context "{name}" names the cluster "{entry.cluster}", which is not defined'
        raise InputError(Problem(fault, suggest(entry.cluster, merged.clusters), file=str(files[0])))
    # As in kubectl, a user who is not defined has no credentials.
    user = merged.users.get(entry.user) or User()
    return Context(name, merged.clusters[entry.cluster], user, entry.namespace or "default")


def _read(file: Path) -> _Kubeconfig:
    content = read_bytes(file)
    try:
        documents = read_documents(content, str(file))
        data = _without_nulls(documents[0].value if documents else {})
        found = _Kubeconfig(
            _entries(data, "cluster", Cluster),
            _entries(data, "user", User),
            _entries(data, "context", _ContextEntry),
            msgspec.convert(data.get("current-context", ""), str),
        )
    except ValueError as error:
        raise InputError(Problem(f"this is not a kubeconfig: {error}", file=str(file))) from None
    except (InputError, TypeError, AttributeError, RecursionError):
        # The parser's own message would quote the file, which holds credentials.
        raise InputError(Problem("this is not a kubeconfig", "check it: kubectl config view", str(file))) from None

    def beside(name: str) -> str:
        return name and os.path.abspath(file.parent / name)

    for cluster in found.clusters.values():
        cluster.certificate_authority = beside(cluster.certificate_authority)
    for user in found.users.values():
        user.client_certificate, user.client_key = beside(user.client_certificate), beside(user.client_key)
        user.token_file = beside(user.token_file)
        if user.exec and os.sep in user.exec.command:
            user.exec.command = beside(user.exec.command)
    return found


def _without_nulls(value: JSON) -> JSON:
    """To kubectl a null field is an absent one. An extension belongs to another program, and is left as it is."""
    if isinstance(value, dict):
        return {k: v if k == "extension" else _without_nulls(v) for k, v in value.items() if v is not None}
    return [_without_nulls(item) for item in value] if isinstance(value, list) else value


def _entries(data: Object, key: str, model: type) -> dict[str, Any]:
    """The clusters, users or contexts of one file, by name."""
    entries: dict[str, Any] = {}
    for entry in data.get(f"{key}s", []):
        if (name := msgspec.convert(entry.get("name", ""), str)) in entries:
            raise ValueError(f'the {key} "{name}" is defined twice')
        try:
            entries[name] = msgspec.convert(entry.get(key, {}), model)
        except msgspec.ValidationError as error:
            raise ValueError(f'in the {key} "{name}": {error}') from None
    return entries
