"""Flux's objects, with what a test does not care about filled in."""

OWN = {"kind": "GitRepository", "name": "flux-system"}
CIPHERTEXT = "ENC[AES256_GCM,data:c2VjcmV0,iv:aXY=,tag:dGFn,type:str]"
SOPS = {"mac": CIPHERTEXT, "version": "3.13.1"}


def _object(api_version, kind, name, **fields):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name, "namespace": "flux-system"}, **fields}


def kustomization(name="web", **spec):
    spec = {"path": "./app", "sourceRef": OWN} | spec
    return _object("kustomize.toolkit.fluxcd.io/v1", "Kustomization", name, spec=spec)


def release(name="web", **spec):
    chart = {} if "chartRef" in spec else {"chart": {"spec": {"chart": "./chart", "sourceRef": OWN}}}
    return _object("helm.toolkit.fluxcd.io/v2", "HelmRelease", name, spec=chart | spec)


def source(kind, name, **spec):
    return _object("source.toolkit.fluxcd.io/v1", kind, name, spec=spec)


def generator(*copies, origin=OWN):
    """Makes the ExternalArtifact `made` from the alias `repo`. A copy is a map, or a pair of `from` and `to`."""
    copy = [each if isinstance(each, dict) else {"from": each[0], "to": each[1]} for each in copies]
    spec = {"sources": [origin | {"alias": "repo"}], "artifacts": [{"name": "made", "copy": copy}]}
    return _object("source.extensions.fluxcd.io/v1beta1", "ArtifactGenerator", "generator", spec=spec)


def config_map(name, data):
    return _object("v1", "ConfigMap", name, data=data)


def secret(name, **fields):
    return _object("v1", "Secret", name, **fields)
