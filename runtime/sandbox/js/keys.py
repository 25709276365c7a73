"""RSA and elliptic-curve keys that a guest has imported, for Web Crypto's `sign` and `verify`."""

import base64
from typing import Any

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, padding, rsa, utils

from runtime.sandbox.errors import Refusal

MOST_KEYS = 100
MOST_RSA_BITS = 4096

_CURVES = {"P-256": ec.SECP256R1(), "P-384": ec.SECP384R1(), "P-521": ec.SECP521R1()}
_HASHES: dict[str, Any] = {
    "sha1": hashes.SHA1,
    "sha256": hashes.SHA256,
    "sha384": hashes.SHA384,
    "sha512": hashes.SHA512,
}


def _from_jwk(jwk: dict[str, Any]) -> Any:
    def number(name: str) -> int:
        return int.from_bytes(base64.urlsafe_b64decode(jwk[name] + "=="))

    if jwk["kty"] == "EC":
        point = ec.EllipticCurvePublicNumbers(number("x"), number("y"), _CURVES[jwk["crv"]])
        return ec.EllipticCurvePrivateNumbers(number("d"), point).private_key() if "d" in jwk else point.public_key()
    public = rsa.RSAPublicNumbers(number("e"), number("n"))
    if "d" not in jwk:
        return public.public_key()
    p, q, d, dp, dq, qi = map(number, ("p", "q", "d", "dp", "dq", "qi"))
    return rsa.RSAPrivateNumbers(p, q, d, dp, dq, qi, public).private_key(unsafe_skip_rsa_key_validation=True)


def _check_rsa(key: rsa.RSAPrivateKey | rsa.RSAPublicKey) -> None:
    """OpenSSL's own check tests primes, for longer than a limit may be overrun. This keeps its arithmetic sound."""
    if not 1024 <= key.key_size <= MOST_RSA_BITS:
        raise ValueError(f"an RSA key must have 1024 to {MOST_RSA_BITS} bits")
    if isinstance(key, rsa.RSAPrivateKey):
        n = key.private_numbers()
        modulus, exponent = n.public_numbers.n, n.public_numbers.e
        if not (
            min(n.p, n.q) > 2
            and n.p * n.q == modulus
            and modulus % 2
            and max(n.d, exponent) < modulus
            and (n.dmp1, n.dmq1) == (n.d % (n.p - 1), n.d % (n.q - 1))
            and n.iqmp < n.p
            and n.iqmp * n.q % n.p == 1
        ):
            raise ValueError("the parts of the RSA key don't belong together")


class Keys:
    def __init__(self) -> None:
        self._keys: list[Any] = []

    def add(
        self, data: bytes, key_format: str, algorithm: dict[str, Any], jwk: dict[str, Any] | None
    ) -> dict[str, Any]:
        if len(self._keys) >= MOST_KEYS:
            raise Refusal(f"A call can import at most {MOST_KEYS} keys.", name="OperationError")
        try:
            if len(data) + len(str(jwk)) > 8192:
                raise ValueError("it is too large")
            key = self._load(data, key_format, algorithm, jwk)
            if algorithm["name"] == "ECDSA":
                if getattr(key, "curve", None) is None or key.curve.name != _CURVES[algorithm["namedCurve"]].name:
                    raise ValueError(f"it is not on the curve {algorithm['namedCurve']}")
            elif isinstance(key, rsa.RSAPrivateKey | rsa.RSAPublicKey):
                _check_rsa(key)
            else:
                raise ValueError("it is not an RSA key")
        except (ValueError, TypeError, KeyError, UnsupportedAlgorithm) as error:
            raise Refusal(f"The key can't be imported: {error}", name="DataError") from None
        self._keys.append(key)
        return {"key": len(self._keys) - 1, "type": "private" if hasattr(key, "sign") else "public"}

    def sign(self, index: int, hash_name: str, data: bytes) -> bytes:
        key, algorithm = self._keys[index], _HASHES[hash_name]()
        if isinstance(key, rsa.RSAPrivateKey):
            return key.sign(data, padding.PKCS1v15(), algorithm)
        # Web Crypto wants r and s side by side, where OpenSSL gives DER.
        pair = utils.decode_dss_signature(key.sign(data, ec.ECDSA(algorithm)))
        return b"".join(half.to_bytes((key.key_size + 7) // 8) for half in pair)

    def verify(self, index: int, hash_name: str, data: bytes, signature: bytes) -> bool:
        key, algorithm = self._keys[index], _HASHES[hash_name]()
        try:
            if isinstance(key, rsa.RSAPublicKey):
                key.verify(signature, data, padding.PKCS1v15(), algorithm)
            else:
                size = (key.key_size + 7) // 8
                if len(signature) != 2 * size:
                    return False
                pair = utils.encode_dss_signature(int.from_bytes(signature[:size]), int.from_bytes(signature[size:]))
                key.verify(pair, data, ec.ECDSA(algorithm))
        except InvalidSignature:
            return False
        return True

    @staticmethod
    def _load(data: bytes, key_format: str, algorithm: dict[str, Any], jwk: dict[str, Any] | None) -> Any:
        match key_format:
            case "pkcs8":
                return serialization.load_der_private_key(data, None, unsafe_skip_rsa_key_validation=True)
            case "spki":
                return serialization.load_der_public_key(data)
            case "raw":
                return ec.EllipticCurvePublicKey.from_encoded_point(_CURVES[algorithm["namedCurve"]], data)
            case "jwk" if jwk:
                return _from_jwk(jwk)
        raise ValueError(f'there is no format "{key_format}"')
