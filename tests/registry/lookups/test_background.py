"""What a command with `--registry` is told, by a real registry."""

import pytest

from tests.support.registry import Registry
from tests.support.signed import PREDICATE, PREDICATE_TYPE
from webhook.engine.lookups import CallFailed
from webhook.kube.image import parse_image
from webhook.kube.signers import Signer
from webhook.registry.lookups.background import BackgroundImages
from webhook.registry.settings import Settings


@pytest.mark.parametrize(("types", "predicate"), [(None, PREDICATE), ({PREDICATE_TYPE}, PREDICATE), ({"other"}, None)])
def test_a_predicate_is_kept_only_if_it_may_be_read(signed, types, predicate):
    image, signer = parse_image(signed.image("key3")), Signer(signed.text("cosign.pub"), require_log=False)
    with BackgroundImages(Settings()) as images:
        found = images.verification(image, signer, True, types=types and frozenset(types))
    assert found.signed
    assert [(each.predicate_type, each.predicate) for each in found.attestations] == [(PREDICATE_TYPE, predicate)]


def test_an_unreadable_trusted_root_is_no_reason_to_use_another(signed, tmp_path):
    image, signer = parse_image(signed.image("key3")), Signer(signed.text("cosign.pub"), require_log=False)
    with BackgroundImages(Settings(trusted_root=tmp_path / "gone")) as images, pytest.raises(CallFailed, match="gone"):
        images.verification(image, signer, True)


def test_a_listed_host_gives_digests_and_contents(tmp_path):
    with Registry(tmp_path) as registry, BackgroundImages(Settings(hosts=frozenset([registry.host]))) as images:
        digest, image = registry.push("app", "1", platforms=2), parse_image(f"{registry.host}/app:1")
        contents = images.contents(image, named=False)
        assert images.digest(image, named=False) == contents.digest == digest
        assert (len(contents.index["manifests"]), contents.config["architecture"]) == (2, "amd64")
