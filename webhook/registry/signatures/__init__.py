"""Sigstore's signatures and attestations of images, as cosign 2 and 3 write them.

`evidence.py` fetches all that a registry holds for an image, and `verify.py` judges it for one signer, with no I/O.
"""
