"""All that a rule can ask about beyond its request. Callers supply it, so the engine itself does no I/O."""

from collections.abc import Awaitable, Callable, Hashable
from typing import TYPE_CHECKING, Final, Literal, Protocol, TypeAlias, cast

from msgspec import Struct

from webhook.base.data import JSON, Object, Path
from webhook.engine.store import Listing
from webhook.engine.target import Target
from webhook.kube.pod_plugins import NoOtherObjects, OtherObjects

if TYPE_CHECKING:  # Few policies ask about images.
    from webhook.kube.image import Image
    from webhook.kube.signers import Signer, Verification


class Source(Struct, frozen=True):
    """A kind of cluster object that a rule declares it reads. The server keeps a watch for each."""

    group: str
    kind: str
    #: Empty for every namespace, and for a cluster-scoped kind.
    namespace: str = ""
    #: Empty for every name.
    name: str = ""


class ApiCall(Struct, frozen=True):
    """A request to the API server on behalf of a Kyverno policy."""

    #: The URL path, with any query.
    path: str
    method: str = "GET"
    #: JSON text.
    body: str = ""


class ImageQuestion(Struct, frozen=True):
    """What a registry is asked. See the method of `ImageLookups` that `about` names."""

    about: Literal["verification", "digest", "contents"]
    image: "Image"
    named: bool
    signer: "Signer | None" = None
    types: frozenset[str] | None = None


class ImageContents(Struct, frozen=True):
    """What a registry holds for an image. For several platforms, `manifest` and `config` are those of linux/amd64."""

    #: Of the index, if there is one.
    digest: str
    index: Object | None
    manifest: Object
    config: JSON


class UnknownError(Exception):
    """The input cannot show something that a rule needs. The rule's result is `unknown`."""

    def __init__(self, what: str, hint: str) -> None:
        super().__init__(f"{what} is not known")
        #: How the user can supply what is missing.
        self.hint = hint


class CallFailed(Exception):
    """The API server or a registry refused a look-up, or did not answer within the limits."""


#: Gets the answer to one question from the cluster or a registry.
Fetch: TypeAlias = Callable[[], Awaitable[JSON]]
#: Questions that have no answer yet, in the order in which rules asked them.
Questions: TypeAlias = dict[Hashable, Fetch]

#: How many questions of one request are fetched together. It bounds the request's connections and memory.
MAX_QUESTIONS: Final = 16
#: The same for questions about images, which have a queue for each registry.
MAX_IMAGE_QUESTIONS: Final = 256


class Pending(BaseException):
    """Answers have to be fetched before the request can be decided. `cluster.lookups.fetching` does that.

    A loop over independent items, such as rules, catches it, calls `add_to`, and goes on to collect the questions of
    the other items. It must then raise `Pending` in place of any result. The item that asked is abandoned, so no
    question is ever derived from a missing answer.

    This is not an `Exception`, so that it passes through every rule's error handling.
    """

    def __init__(self, questions: Questions) -> None:
        self.questions = questions

    def add_to(self, questions: Questions) -> None:
        """Add these questions to those collected so far. Raises `Pending` with them all once there are enough."""
        questions.update(self.questions)
        if len(questions) >= MAX_QUESTIONS:
            about_images = sum(type(question) is ImageQuestion for question in questions)
            if about_images >= MAX_IMAGE_QUESTIONS or len(questions) - about_images >= MAX_QUESTIONS:
                raise Pending(questions) from None


class ImageLookups:
    """What a rule can ask of registries. Each method may raise `CallFailed`, `UnknownError` or `Pending`.

    `image` is normalized. `named` says that the policy spells out the host that has to be contacted. If it does not, a
    pod's author could choose one, so the question is answered only for the hosts that the operator lists.

    This base class reaches no registry.
    """

    def verification(
        self, image: "Image", signer: "Signer", named: bool, label: str = "", types: frozenset[str] | None = None
    ) -> "Verification":
        """What a signer has said of an image, which must have a digest. A test knows the signer by its `label`.

        With `types`, an attestation of another type may come with its type alone, since an SBOM can take megabytes.
        """
        return cast("Verification", self.answer(ImageQuestion("verification", image, named, signer, types)))

    def digest(self, image: "Image", named: bool) -> str:
        """The digest that the image's tag has now."""
        return image.digest or cast(str, self.answer(ImageQuestion("digest", image, named)))

    def contents(self, image: "Image", named: bool) -> ImageContents:
        return cast(ImageContents, self.answer(ImageQuestion("contents", image, named)))

    def answer(self, question: ImageQuestion) -> object:
        image = question.image
        what = f"who signed {image.name}" if question.signer else f"what the registry holds for {image.name}"
        raise UnknownError(what, "pass --registry to ask its registry")


class Lookups(Protocol):
    """What a rule can ask. Methods never block, run on any thread, and may raise `UnknownError` or `Pending`."""

    images: ImageLookups = ImageLookups()
    #: What gives defaults to the pod that a template becomes. It raises nothing but `Pending`.
    others: OtherObjects = NoOtherObjects()

    def now(self) -> float:
        """Seconds since 1970."""

    def namespace(self, name: str) -> Object:
        """The Namespace with this name."""

    def objects(self, source: Source) -> Listing:
        """The objects of a source that some loaded rule declares, each with `apiVersion` and `kind`."""

    def get(self, source: Source, namespace: str, name: str) -> Object | None:
        """One object of a declared source, or None if there is no such object."""

    def parent(self, target: Target, namespace: str, name: str) -> Object | None:
        """The object that a subresource belongs to, as it is now, or None if there is none. Raises `CallFailed`."""

    def replicas_field(self, target: Target) -> Path:
        """The field that a custom kind's `scale` sets, in the target's version. Empty if its CRD is not at hand."""
        return ()

    def call(self, call: ApiCall) -> JSON:
        """The body of the response. Raises `CallFailed`."""
