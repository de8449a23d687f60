"""The lookups of a `kyverno-test.yaml`: no cluster, and values that stand in for one."""

import time
from collections.abc import Mapping, Sequence

from msgspec import Struct

from webhook.base.data import JSON, Object
from webhook.engine.lookups import ApiCall, CallFailed, Source
from webhook.engine.request import Target


def merged(base: JSON, extra: JSON) -> JSON:
    """Maps are merged at every depth, and anything else is replaced. Neither argument changes."""
    if type(base) is not dict or type(extra) is not dict:
        return extra
    return {**base, **{key: merged(base.get(key), value) for key, value in extra.items()}}


class TestValues(Struct):
    """Context entries that fetch do nothing in this lookups, so their names exist only if values give them."""

    variables: Object
    #: By the name of the rule, generated ones included.
    rule_values: Mapping[str, Object] = {}
    #: Of the namespace that the resource was written with, even if values move it.
    namespace_labels: Object = {}
    #: `userInfo`, `roles` and `clusterRoles`. Empty for a request by nobody.
    user: Object = {}

    def variables_for(self, rule: str) -> Object:
        return self.with_rule_values(self.variables, rule)

    def with_rule_values(self, variables: Object, rule: str) -> Object:
        return merged(variables, self.rule_values[rule]) if rule in self.rule_values else variables

    def now(self) -> float:
        return time.time()

    def namespace(self, name: str) -> Object:
        return {"metadata": {"name": name, "labels": self.namespace_labels}}

    def objects(self, source: Source) -> Sequence[Object]:
        return ()

    def get(self, source: Source, namespace: str, name: str) -> Object | None:
        return None

    def parent(self, target: Target, namespace: str, name: str) -> Object | None:
        return None

    def call(self, call: ApiCall) -> JSON:
        raise CallFailed("a test has no API server")
