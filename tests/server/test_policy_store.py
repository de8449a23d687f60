"""What a reload of policy files compiles."""

import asyncio
import json
from types import SimpleNamespace
from unittest.mock import MagicMock

from tests.kyverno import build
from tests.support.objects import policy
from webhook.server.policy_store import PolicyStore


def test_a_reload_compiles_only_the_documents_that_were_edited_or_moved(tmp_path):
    documents = {name: policy(name, ["ConfigMap"]) for name in ("same", "edited", "moved")}
    documents["p"] = build.policy(build.rule({"pattern": {"spec": {"v": 1}}}))
    for name, value in documents.items():
        (tmp_path / f"{name}.yaml").write_text(json.dumps(value))
    settings = SimpleNamespace(policies=(str(tmp_path),), watch=(), skip_unsupported=False, mutate=False)
    store = PolicyStore(settings, MagicMock())
    before, store.complete = store.current.policies.rules, True
    (tmp_path / "edited.yaml").write_text(json.dumps(policy("edited", ["Secret"])))
    (tmp_path / "moved.yaml").write_text("\n" + json.dumps(documents["moved"]))

    async def reload():
        job = asyncio.create_task(store._reload_files())
        store.changed.listen(job.cancel)
        await asyncio.wait([job], timeout=30)

    asyncio.run(reload())
    after = store.current.policies.rules
    assert len(after) == 4
    assert {rule.policy.name for rule in after if rule not in before} == {"edited", "moved"}
