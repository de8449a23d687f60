"""Why a registry gave nothing. No message quotes a credential, a body or a URL's query, which may be signed."""


class RegistryError(Exception):
    """A failure of no kind below, such as an answer that is too large or a redirect that may not be followed."""


class UnreachableError(RegistryError):
    """No answer, or only 429 and 5xx. It says nothing about the image."""

    def __init__(self, host: str, reason: str) -> None:
        super().__init__(f"could not reach {host}: {reason}")


class NotFoundError(RegistryError):
    """The registry says that it has no such thing."""

    def __init__(self, host: str, what: str) -> None:
        super().__init__(f"not found: {host} has no {what}")


class CorruptError(RegistryError):
    """What the registry sent is not the thing that was asked for."""


class NotAllowedError(RegistryError):
    """The registry wants other credentials. Many say this too of a repository that does not exist."""

    def __init__(self, what: str, reason: str) -> None:
        super().__init__(f"not allowed to pull {what}, or it does not exist: {reason}")


class NoCredentialsError(Exception):
    """Why credentials that may exist cannot be had. It ends as the reason of a `NotAllowedError`, if any are needed."""
