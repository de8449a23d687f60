import pytest

from tests.audit.objects import UNPINNED
from tests.support import eventually
from tests.support.objects import pod


@pytest.fixture
def enforce(cluster, serve):
    configurations = []

    def enforce(*args):
        configurations.append(cluster.register(serve("--kubeconfig", cluster.kubeconfig, *args)))

    yield enforce
    for configuration in configurations:
        cluster.delete(configuration)
    eventually(lambda: cluster.try_create(pod(image=UNPINNED), dry_run=True).ok)
