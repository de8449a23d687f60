"""A repository's files: where it starts, and what belongs to it."""

from msgspec import Struct


class Repository(Struct):
    root: str
