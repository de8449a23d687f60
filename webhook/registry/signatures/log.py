"""Whether a trusted transparency log (Rekor) vouches for an entry: by its promise, or by a proof of inclusion."""

import base64
import contextlib
import hashlib
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Final

from webhook.registry.signatures.keys import has_signed
from webhook.registry.signatures.model import InclusionProof, LogEntry, Message, RefusedError
from webhook.registry.signatures.trust import Log

_MOST_COSIGNATURES: Final = 100
_LAST_SECOND: Final = 253402300799


def logged_time(entry: LogEntry, logs: Sequence[Log], stamped: Sequence[datetime]) -> datetime | None:
    """Checks all that the entry has. Gives the time at which it was logged, if the log has signed one.

    `stamped` are the signature's verified timestamps.
    """
    candidates = [log for log in logs if log.id == entry.log_id]
    if not candidates:
        raise RefusedError("in a transparency log that is not trusted")
    if not entry.proof and (entry.needs_proof or not entry.promise):
        raise RefusedError("whose log entry has no inclusion proof")
    time = datetime.fromtimestamp(min(entry.integrated_time, _LAST_SECOND), UTC) if entry.promise else None
    log = next((log for log in candidates if _was_trusted(log, [time] if time else stamped)), None)
    if log is None:
        raise RefusedError("that was not logged while the log's key was valid")
    if entry.promise and not has_signed(log.key, entry.promise, Message(_promised_bytes(entry))):
        raise RefusedError("whose log entry has a wrong signed timestamp")
    if entry.proof:
        # Only Rekor 1 counts entries across its trees.
        misplaced = entry.kind == ("hashedrekord", "0.0.2") and entry.index != entry.proof.log_index
        if misplaced or _root_hash(entry.body, entry.proof) != entry.proof.root_hash:
            raise RefusedError("whose log entry has a wrong inclusion proof")
        if not _checkpoint_holds(entry.proof, log):
            raise RefusedError("whose inclusion proof has no valid checkpoint")
    return time


def _was_trusted(log: Log, times: Sequence[datetime]) -> bool:
    """With no time to go by, only a key that has not been retired will do."""
    return all(time in log.period for time in times) if times else log.period.end is None


def _promised_bytes(entry: LogEntry) -> bytes:
    """Canonical JSON, by RFC 8785. No value has a character to escape."""
    values = base64.b64encode(entry.body), entry.integrated_time, entry.log_id.hex().encode(), entry.index
    return b'{"body":"%b","integratedTime":%d,"logID":"%b","logIndex":%d}' % values


def _root_hash(leaf: bytes, proof: InclusionProof) -> bytes | None:
    """RFC 9162, section 2.1.3.2. None if the path does not fit the tree."""
    index, last = proof.log_index, proof.tree_size - 1
    if index > last:
        return None
    node = hashlib.sha256(b"\0" + leaf).digest()
    for sibling in proof.hashes:
        if last == 0 or len(sibling) != len(node):
            return None
        if index % 2 or index == last:
            node = hashlib.sha256(b"\1" + sibling + node).digest()
            while index and index % 2 == 0:
                index, last = index // 2, last // 2
        else:
            node = hashlib.sha256(b"\1" + node + sibling).digest()
        index, last = index // 2, last // 2
    return node if last == 0 else None


def _checkpoint_holds(proof: InclusionProof, log: Log) -> bool:
    """A checkpoint is a signed note: its origin, the tree's size and root, an empty line, and a line per signature."""
    note, _, signatures = (proof.checkpoint.envelope if proof.checkpoint else "").partition("\n\n")
    origin, *tree = note.split("\n", 3)
    if tree[:2] != [str(proof.tree_size), base64.b64encode(proof.root_hash).decode()]:
        return False
    # Rekor 1 adds the number of its tree to its name. Lines with other names are witnesses'.
    start, signed = f"\u2014 {origin.partition(' - ')[0]} ", Message(f"{note}\n".encode())
    for line in signatures.split("\n", _MOST_COSIGNATURES)[:-1]:
        with contextlib.suppress(ValueError):
            value = base64.b64decode(line.removeprefix(start), validate=True)
            if line.startswith(start) and value[:4] == log.hint and has_signed(log.key, value[4:], signed):
                return True
    return False
