"""Decides manifests as a cluster's webhook would: merged with what is stored, in its mode and in its scope."""

import contextlib
from collections.abc import Iterator

from msgspec import field, structs

from webhook.base.data import dig
from webhook.base.errors import Problem
from webhook.base.text import some_of
from webhook.check.live.lookups import ClusterLookups
from webhook.check.live.reader import Address, ClusterReader
from webhook.check.run import Checker, Decided
from webhook.documents import Document
from webhook.engine.lookups import UnknownError
from webhook.engine.mode import SOFTENED
from webhook.engine.policy_set import PolicySet
from webhook.engine.request import Request
from webhook.installation.policies import Installed
from webhook.kube.pod_defaults import account_name
from webhook.kube.pod_plugins import ACCOUNT
from webhook.kube.workloads import POD_PATHS
from webhook.manifests import Manifest, Scenario
from webhook.manifests.gathered import Inputs
from webhook.manifests.pieces import Piece
from webhook.manifests.simulate.apply import applied
from webhook.manifests.simulate.filling import section, text_of
from webhook.manifests.simulate.versions import DryRequest, converted_plans, with_denials_doubted
from webhook.reports.model import Report


class LiveChecker(Checker, kw_only=True):
    """Its scenarios have `ClusterLookups`."""

    reader: ClusterReader
    installed: Installed
    #: What was already known to be missing when the policies were read.
    gaps: list[Problem]
    #: What was met and left out because the webhook is not sent it.
    _left_out: set[str] = field(default_factory=set)

    def run(self, inputs: Inputs) -> Report:
        self.reader.read_ahead(address for piece in inputs.pieces for address in self._addresses(piece))
        report = super().run(inputs)
        unread = [Problem(f"{what}: {why}") for what, why in self.reader.unread.items()]
        report.unread = [*self.gaps, *unread]
        if self._left_out:
            message = f"no policy applies to what the webhook is not sent: {some_of(sorted(self._left_out), 8)}"
            inputs.warnings.append(Problem(message, level="warning"))
        return report

    def _addresses(self, piece: Piece) -> Iterator[Address]:
        scenario = self.scenario_for(piece.entry)
        for each in piece.read():
            if isinstance(each, Manifest):
                yield from filter(None, (self._address(scenario, each), self._account_address(scenario, each)))

    def _account_address(self, scenario: Scenario, manifest: Manifest) -> Address | None:
        """Where the ServiceAccount of a workload is, if that can bear on its verdict."""
        group, kind, namespace, _ = scenario.lookups.identity(manifest.value)
        path = POD_PATHS.get((group, kind))
        if path is None or (path and ACCOUNT not in self.policies.pod_sources):
            return None
        return self.reader.address(*ACCOUNT, namespace, text_of(account_name(dig(manifest.value, path))))

    def _address(self, scenario: Scenario, manifest: Manifest) -> Address | None:
        """Where the stored form of an object is, if that can bear on its verdict."""
        lookups, value = scenario.lookups, manifest.value
        assert isinstance(lookups, ClusterLookups)
        if manifest.is_review or scenario.operation == "CREATE":
            return None
        operations = [scenario.operation] if scenario.operation else ["CREATE", "UPDATE"]
        targets = [lookups.target(value["apiVersion"], value["kind"], each) for each in operations]
        sets = self.policies, self.policies.mutating
        judged = any(each.plan(target).rules or converted_plans(each, target) for each in sets for target in targets)
        return lookups.address_of(value) if judged else None

    def decide(self, piece: Piece, manifest: Manifest, flaws: list[Problem] | None) -> Decided:
        scenario, stored, doubt = self.scenario_for(piece.entry), None, None
        # Flaws are looked for in the manifest alone: a stored object may have fields that are newer than Admit.
        request = scenario.request(manifest, flaws)
        try:
            stored = self.reader.stored(self._address(scenario, manifest))
        except UnknownError as unknown:
            doubt = unknown
        if stored:
            old = Manifest(stored, Document(stored, f"the stored {stored['kind']} {request.name}"))
            if scenario.operation == "DELETE":
                manifest = old
            elif manifest.form != "describe":
                manifest = structs.replace(manifest, value=applied(manifest.value, stored))
            request = scenario.request(manifest, None, old)
        admitted, decision, converted = self._admit(self.policies, request)
        if doubt:
            # The stored object may have the missing field, or the same violation, which would excuse it.
            for rule, findings in decision.by_rule.items():
                decision.by_rule[rule] = with_denials_doubted(findings, doubt)
        return admitted, decision, converted

    def _admit(self, policies: PolicySet, request: DryRequest) -> Decided:
        decided = super()._admit(policies if self._is_sent(request) else PolicySet(()), request)
        for finding in decided[1].findings:
            finding.action = SOFTENED[self.installed.mode][finding.action]
        return decided

    def _is_sent(self, request: Request) -> bool:
        scope, labels = self.installed.scope, None
        if scope.is_release_object(request.target, request.name):
            self._left_out.add(f"{request.target.kind} {request.name}")
            return False
        if scope.needs_labels:
            with contextlib.suppress(UnknownError):
                if dig(namespace := request.namespace_object(), ("metadata", "labels")):
                    labels = section(namespace, "metadata", "labels")
        if request.namespace and not scope.sends(request.namespace, labels):
            self._left_out.add(f"namespace {request.namespace}")
            return False
        return True
