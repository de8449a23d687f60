"""Finds the rules for each kind of review, and a decoder that builds no more of its objects than they read."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Final

from msgspec import Raw, Struct, structs

from webhook.base.data import JSON
from webhook.base.errors import ClusterError
from webhook.base.memo import BoundedCache
from webhook.engine.lookups import Lookups
from webhook.engine.plan import Plan
from webhook.engine.policy_set import PolicySet
from webhook.engine.pruning import pruned_decoder
from webhook.engine.review import AdmissionRequest, LiveRequest
from webhook.engine.target import PREFERRED, Target
from webhook.server.routes import PATH, plan_for

if TYPE_CHECKING:  # A server with no cluster saves importing the API client.
    from webhook.cluster.served import ServedKinds

_MAX_ROUTES: Final = 4096


class Route(Struct):
    """How the reviews of one operation, kind and webhook entry are decided."""

    target: Target
    plan: Plan
    decode: Callable[[Raw], JSON]
    #: It rests on discovery, as for the version that the cluster prefers, so it lasts only while that stays the same.
    follows_cluster: bool

    def request(self, review: AdmissionRequest, lookups: Lookups, budget: int) -> LiveRequest:
        return LiveRequest(review, self.target, self.decode, lookups, budget)


class Router:
    """The routes of one policy set, each built when its first review comes."""

    _prunes = True

    def __init__(self, policies: PolicySet, served: "ServedKinds | None" = None) -> None:
        self.policies = policies.for_admission()
        #: Whether any rule could deny anything.
        self.can_deny = self._can_deny()
        self._served = served
        self._routes = BoundedCache[object, Route](_MAX_ROUTES)

    def keep_routes(self, earlier: "Router") -> None:
        """Go on with the routes of the router before this one, if they would come out the same."""
        if self.policies.plans_like(earlier.policies):
            self._routes = earlier._routes

    def _routed(self) -> PolicySet:
        """The set whose rules make up the plans."""
        return self.policies

    def _can_deny(self) -> bool:
        return any("Deny" in (rule.action, *(each.action for each in rule.overrides)) for rule in self.policies.rules)

    def route(self, review: AdmissionRequest, path: str = PATH) -> Route:
        key: object = (review.operation, review.kind, review.resource, review.sub_resource)
        if path != PATH:
            key = (key, path, review.sent_resource())
        route = self._routes.get(key) or self._routes.keep(key, self._build(review, path, ""))
        if route.follows_cluster and self._served:
            target = route.target
            if (preferred := self._served.preferred.get((target.group, target.resource), "")) != target.preferred:
                route = self._routes.keep(key, self._build(review, path, preferred))
        return route

    def needs_discovery(self, route: Route) -> bool:
        """Whether a route rests on discovery, and what is known of that may be out of date."""
        return route.follows_cluster and self._served is not None and not self._served.knows(route.target)

    async def discover(self, review: AdmissionRequest, path: str) -> Route:
        """The route of a review, after reading discovery if need be. If that fails, its last answer is used, if any."""
        if self._served and self.needs_discovery(self.route(review, path)):
            try:
                await self._served.refresh()
            except ClusterError:
                if not self.route(review, path).target.preferred:
                    raise
        return self.route(review, path)

    def _build(self, review: AdmissionRequest, path: str, preferred: str) -> Route:
        target = sent = structs.replace(review.target(), preferred=preferred)
        # The review of a custom kind's `scale` names only the resource, which need not be the kind's regular plural.
        unnamed = not target.kind
        if unnamed and self._served:
            kinds = {(each.group, each.name): each.kind for each in self._served.discovery.resources}
            target = sent = structs.replace(target, kind=kinds.get((target.group, target.resource), ""))
        if original := review.sent_resource():
            sent = structs.replace(target, group=original.group, version=original.version)
        plan = plan_for(self._routed(), path, target, sent)
        follows_cluster = unnamed or any(
            each.version == PREFERRED and structs.replace(each, subresource="*").matches(target)
            for rule in self._routed().plan(target).rules
            for each in rule.scope.kinds
        )
        return Route(target, plan, pruned_decoder(plan.reads() if self._prunes else ()).decode, follows_cluster)
