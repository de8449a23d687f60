"""Finds the line to edit for a field of a rendered object. Neither helm nor kustomize can say who set a field.

Nothing is worked out until a line is asked for. What is worked out is then compared with what the program printed,
and where the two differ the answer is the file alone, with no line.
"""

from webhook.manifests.repository.trace.chart.tracer import trace_chart
from webhook.manifests.repository.trace.kustomize.tracer import trace_kustomization, trace_post_renderer

__all__ = ["trace_chart", "trace_kustomization", "trace_post_renderer"]
