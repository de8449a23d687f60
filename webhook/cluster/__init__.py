"""The Kubernetes API as plain data: a client, discovery, paged lists and watches.

`webhook.cluster.client` imports an HTTP stack, so commands import it only when they are to reach a cluster.
"""
