"""Credentials from a kubeconfig's `exec` plugin, which is run as kubectl runs it."""

import asyncio
import contextlib
import math
import os
import subprocess
import time
from datetime import datetime

import msgspec
from msgspec import Struct

from webhook.base.data import Object
from webhook.cluster.credentials import CredentialError, Credentials, bearer, key_pair, read_authority
from webhook.cluster.kubeconfig import Cluster, Plugin


class _Status(Struct, rename="camel"):
    token: str | None = None
    client_certificate_data: str | None = None
    client_key_data: str | None = None
    expiration_timestamp: datetime | None = None


class _ExecCredential(Struct):
    status: _Status


class PluginCredentials:
    """What a plugin last printed. It is run again once that expires or is refused."""

    def __init__(self, plugin: Plugin, cluster: Cluster) -> None:
        self._plugin, self._cluster = plugin, cluster
        self._name = f'the credential plugin "{plugin.command}"'
        self._credentials = Credentials()
        self._expiry = -math.inf
        self._run: asyncio.Task[None] | None = None

    async def current(self) -> Credentials:
        if time.time() >= self._expiry:
            # Calls share one run, which outlives any that gives up, so that a person is asked to sign in once.
            if self._run is None or self._run.done():
                self._run = asyncio.create_task(self._renew())
            await asyncio.shield(self._run)
        return self._credentials

    def refused(self, credentials: Credentials) -> None:
        if credentials is self._credentials:
            self._expiry = -math.inf

    async def close(self) -> None:
        if self._run:
            self._run.cancel()
            await asyncio.gather(self._run, return_exceptions=True)

    async def _renew(self) -> None:
        try:
            status = msgspec.json.decode(await self._output(), type=_ExecCredential).status
        except (ValueError, RecursionError) as error:
            raise CredentialError(f"{self._name} did not print an ExecCredential: {error}") from None
        pair = key_pair((status.client_certificate_data or "").encode(), (status.client_key_data or "").encode())
        if not (credentials := Credentials(bearer(status.token or ""), pair)):
            raise CredentialError(f"{self._name} printed neither a token nor a client certificate")
        self._credentials = credentials
        self._expiry = status.expiration_timestamp.timestamp() if status.expiration_timestamp else math.inf

    async def _output(self) -> bytes:
        """Run the plugin. Its standard error is Admit's, since that is where it prompts."""
        plugin = self._plugin
        interactive = plugin.interactive_mode != "Never" and os.isatty(0)
        if plugin.interactive_mode == "Always" and not interactive:
            raise CredentialError(f"{self._name} has interactiveMode Always, and standard input is not a terminal")
        variables = {variable.name: variable.value for variable in plugin.env}
        try:
            process = await asyncio.create_subprocess_exec(
                plugin.command,
                *plugin.args,
                env={**os.environ, **variables, "KUBERNETES_EXEC_INFO": self._exec_info(interactive)},
                stdin=None if interactive else subprocess.DEVNULL,
                stdout=subprocess.PIPE,
            )
        except FileNotFoundError:
            hint = " ".join(plugin.install_hint.split())
            raise CredentialError(f"{self._name} is not installed" + (hint and f". {hint}")) from None
        except (OSError, ValueError) as error:
            raise CredentialError(f"cannot run {self._name}: {error}") from None
        try:
            output, _ = await process.communicate()
        except asyncio.CancelledError:
            with contextlib.suppress(ProcessLookupError):
                process.kill()
            raise
        if process.returncode:
            raise CredentialError(f"{self._name} failed with exit status {process.returncode}")
        return output

    def _exec_info(self, interactive: bool) -> str:
        spec: Object = {"interactive": interactive}
        if self._plugin.provide_cluster_info:
            spec["cluster"] = about = msgspec.to_builtins(self._cluster)
            about.pop("certificate-authority", None)
            if authority := read_authority(self._cluster):
                about["certificate-authority-data"] = authority
            extensions = {each.get("name"): each.get("extension") for each in about.pop("extensions", [])}
            about["config"] = extensions.get("client.authentication.k8s.io/exec")
        info = {"apiVersion": self._plugin.api_version, "kind": "ExecCredential", "spec": spec}
        return msgspec.json.encode(info).decode()
