"""C2SP signed notes (c2sp.org/signed-note) with Ed25519, and the checkpoints (c2sp.org/tlog-checkpoint) in them."""

import re
from base64 import b64decode, b64encode
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from hashlib import sha256

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from audit.verify.errors import Broken, Unusable

_ED25519 = b"\1"
_KEY = re.compile(r"([^\s+]+)\+([0-9a-fA-F]{8})\+([A-Za-z0-9+/]{44})")
_CHECKPOINT = re.compile(r"([^\n]+)\n(0|[1-9][0-9]{0,18})\n([A-Za-z0-9+/]{43}=)\n(?:[^\n]+\n)*")
_SIGNATURE = re.compile(r"^— (\S+) ([A-Za-z0-9+/]{91}=)$", re.MULTILINE)


def encode(data: bytes) -> str:
    return b64encode(data).decode()


def decode_all(hashes: Iterable[str]) -> list[bytes]:
    return [b64decode(text, validate=True) for text in hashes]


@dataclass(frozen=True)
class Key:
    """A verifier key. Its name is its log's first origin."""

    name: str
    public: bytes

    @classmethod
    def parse(cls, text: str) -> "Key":
        match = _KEY.fullmatch(text)
        if not match or (material := b64decode(match[3]))[:1] != _ED25519:
            raise Unusable(f"{text[:60]!a} is not an Ed25519 verifier key, which looks like NAME+8 HEX DIGITS+BASE64.")
        key = cls(match[1], material[1:])
        if key.id.hex() != match[2].lower():
            raise Unusable(f"The key {text[:60]!a} was copied wrongly: its id does not fit its name and its value.")
        return key

    @property
    def id(self) -> bytes:
        return sha256(self.name.encode() + b"\n" + _ED25519 + self.public).digest()[:4]

    def covers(self, origin: str) -> bool:
        return origin == self.name or origin.startswith(self.name + "/")

    def __str__(self) -> str:
        return f"{self.name}+{self.id.hex()}+{encode(_ED25519 + self.public)}"


def sign(text: str, name: str, secrets: Iterable[Ed25519PrivateKey]) -> str:
    lines = [
        f"— {name} {encode(Key(name, secret.public_key().public_bytes_raw()).id + secret.sign(text.encode()))}\n"
        for secret in secrets
    ]
    return f"{text}\n{''.join(lines)}"


def text_of(note: str) -> str:
    """The part that is signed. Nothing is checked."""
    return note.rpartition("\n\n")[0] + "\n"


def signatures(note: str) -> list[tuple[str, bytes, bytes]]:
    """Each has a key's name, its id and the signature."""
    found = [(name, b64decode(value)) for name, value in _SIGNATURE.findall(note.rpartition("\n\n")[2])]
    return [(name, value[:4], value[4:]) for name, value in found]


def signer(note: str, keys: Sequence[Key], what: str) -> Key:
    """The first of `keys` that signed the note."""
    found = signatures(note)
    known = [(key, value) for key in keys for name, key_id, value in found if (name, key_id) == (key.name, key.id)]
    for key, value in known:
        with suppress(InvalidSignature):
            Ed25519PublicKey.from_public_bytes(key.public).verify(value, text_of(note).encode())
            return key
    if known:
        raise Broken(f"{what} was changed after it was signed.")
    if not found:
        raise Broken(f"{what} has no signature.")
    signers = ", ".join(ascii(f"{name}+{key_id.hex()}") for name, key_id, _ in found[:5])
    raise Broken(f"Wrong key: {what} is signed by {signers}, and not by a key that you gave.")


@dataclass(frozen=True)
class Checkpoint:
    origin: str
    size: int
    root: bytes

    @classmethod
    def read(cls, note: str, what: str = "The checkpoint") -> "Checkpoint":
        """Without looking at its signatures."""
        match = _CHECKPOINT.fullmatch(text_of(note))
        if not match:
            raise Broken(f"{what} is not a checkpoint: an origin, a size and a root, a blank line, then signatures.")
        return cls(match[1], int(match[2]), b64decode(match[3]))

    @classmethod
    def open(cls, note: str, keys: Sequence[Key], what: str = "checkpoint") -> "Checkpoint":
        checkpoint = cls.read(note, what)
        # A signature does not cover its key's name, and one secret signs for every log of a deployment.
        if not signer(note, keys, what).covers(checkpoint.origin):
            raise Broken(f"Wrong key: {what} is of another log, {checkpoint.origin!a}.")
        return checkpoint

    @property
    def log(self) -> str:
        """The log's first origin. Each restore gives it another, which adds a suffix to this."""
        return "/".join(self.origin.split("/")[:2])

    def text(self) -> str:
        return f"{self.origin}\n{self.size}\n{encode(self.root)}\n"


def statement(kind: str, document: bytes) -> str:
    """The text that is signed for a document. With only two lines, it can't pass for a checkpoint."""
    return f"{kind}\n{sha256(document).hexdigest()}\n"


def check_statement(note: str, kind: str, document: bytes, keys: Sequence[Key], what: str) -> None:
    signer(note, keys, what)
    if text_of(note) != statement(kind, document):
        raise Broken(f"{what} was changed after it was signed.")
