"""Image references with the digest that their tag has now."""

import asyncio
from collections.abc import Iterable

from webhook.kube.image import parse_image
from webhook.registry.client import RegistryClient
from webhook.registry.errors import RegistryError
from webhook.registry.settings import Settings, user_settings


def pin_images(references: Iterable[str], settings: Settings | None = None) -> dict[str, str | RegistryError]:
    """For each reference, `name:tag@digest` or why not. The name stays as it is written.

    No tag means `latest`. A reference that has a digest is returned as it is, and no registry is asked.
    """
    return asyncio.run(_pin_all(list(dict.fromkeys(references)), settings or user_settings()))


async def _pin_all(references: list[str], settings: Settings) -> dict[str, str | RegistryError]:
    async with RegistryClient(settings) as client:
        results = await asyncio.gather(*(_pin(client, reference) for reference in references))
    return dict(zip(references, results, strict=True))


async def _pin(client: RegistryClient, reference: str) -> str | RegistryError:
    try:
        image = parse_image(reference)
    except ValueError as error:
        return RegistryError(str(error))
    if image.digest:
        return reference
    try:
        manifest = await client.manifest(image)
    except RegistryError as error:
        return error.with_traceback(None)  # Its frames hold the answer's body.
    return f"{reference}{'' if image.tag else ':latest'}@{manifest.digest}"
