"""Chart values that come from an unknown cluster. They become `${CLUSTER}`, so that the rest can still be judged."""

from typing import Final

from webhook.base.data import JSON
from webhook.manifests.repository.argo.sets.rows import ANY_CLUSTER, LIVE

_PLACEHOLDER: Final = f"${{{ANY_CLUSTER}}}"


def with_placeholders_in_values(spec: JSON) -> JSON:
    """An Application's spec, or a part of it, with a placeholder for each part of a chart's value that is not known."""
    if type(spec) is list:
        return list(map(with_placeholders_in_values, spec))
    if type(spec) is not dict:
        return spec
    return {key: _helm(each) if key == "helm" else with_placeholders_in_values(each) for key, each in spec.items()}


def _helm(helm: JSON) -> JSON:
    if type(helm) is not dict:
        return helm
    # Argo CD fills variables into parameters, where `$$` stands for `$`.
    placeholders = {"valuesObject": _PLACEHOLDER, "values": _PLACEHOLDER, "parameters": f"${_PLACEHOLDER}"}
    # Text that is unknown as a whole could set any value.
    return helm | {key: _replaced(helm[key], text) for key, text in placeholders.items() if helm.get(key, LIVE) != LIVE}


def _replaced(value: JSON, placeholder: str) -> JSON:
    if type(value) is dict:
        return {key: _replaced(child, placeholder) for key, child in value.items()}
    if type(value) is list:
        return [_replaced(item, placeholder) for item in value]
    return value.replace(LIVE, placeholder) if type(value) is str else value
