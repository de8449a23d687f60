"""Names that tests are moving away from."""

from webhook.engine.lookups import Lookups
from webhook.engine.review import AdmissionRequest, LiveRequest, read_review
from webhook.server.router import Route, Router

__all__ = ["Review", "Router", "open_envelope"]


def Review(review: AdmissionRequest, route: Route, lookups: Lookups, budget: int) -> LiveRequest:
    return route.request(review, lookups, budget)


open_envelope = read_review
