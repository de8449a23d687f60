"""The Kubernetes API as plain data: a client, discovery and watches, and what Admit itself keeps in a cluster.

`webhook.cluster.client` imports an HTTP stack, so commands import it only when they are to reach a cluster.
"""
