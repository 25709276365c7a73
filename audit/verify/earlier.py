"""Comparing evidence with a checkpoint that the reviewer kept."""

from collections.abc import Sequence
from dataclasses import dataclass

from audit.verify import merkle
from audit.verify.errors import Broken, Unusable
from audit.verify.notes import Checkpoint


@dataclass(frozen=True)
class Earlier:
    checkpoint: Checkpoint
    proof: Sequence[bytes] | None = None
    """Of consistency, for evidence that does not itself pass through the checkpoint."""

    def compare(self, latest: Checkpoint, root: bytes | None = None) -> str:
        """`root` is what the evidence shows at the kept checkpoint's size, if it shows anything."""
        kept = self.checkpoint
        if kept.log != latest.log:
            raise Broken(f"Your checkpoint is of {kept.origin}, and this is of another log, {latest.origin}.")
        restored = ""
        if kept.origin != latest.origin:
            restored = (
                f" The log was restored between the two: yours is of {kept.origin}, and this is of {latest.origin}."
                " The event log.resumed says how many events were lost."
            )
        if kept.size > latest.size:
            raise Broken(
                f"Your checkpoint has {kept.size} events, and this has only {latest.size}:"
                f" the log was rolled back, or the file is older than your checkpoint.{restored}"
            )
        if root is None and kept.size in (0, latest.size):
            root = latest.root if kept.size else merkle.fold([])
        if root is not None:
            extends = root == kept.root
        elif self.proof is not None:
            extends = merkle.is_consistent(kept.size, kept.root, latest.size, latest.root, self.proof)
        else:
            raise Unusable(
                f"The file is intact, but does not pass through your checkpoint of {kept.size} events. Save the reply"
                f" to GET audit/consistency/?old={kept.size}&size={latest.size} and give it with --proof."
            )
        if not extends:
            fork = f"Fork: the first {kept.size} events are not shown to be the ones that your checkpoint signs."
            raise Broken(fork + restored)
        return f"It extends your checkpoint of {kept.size} events.{restored}"
