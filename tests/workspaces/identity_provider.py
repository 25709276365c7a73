"""An OpenID Connect provider on loopback. It signs in whoever `identity` says, and checks PKCE and the secret."""

import base64
import hashlib
import json
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

import jwt
from cryptography.hazmat.primitives.asymmetric import ec

CLIENT, SECRET = "toolcrib", "the client's secret"


class IdentityProvider(HTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.key = ec.generate_private_key(ec.SECP256R1())
        self.identity, self.asked, self.audience = {}, {}, CLIENT
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def id_token(self):
        now = int(time.time())
        claims = {"iss": self.url, "aud": self.audience, "iat": now, "exp": now + 60, **self.identity}
        if "nonce" in self.asked:
            claims["nonce"] = self.asked["nonce"]
        return jwt.encode(claims, self.key, "ES256", headers={"kid": "1"})


class _Handler(BaseHTTPRequestHandler):
    def reply(self, body, status=200, **headers):
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def do_GET(self):
        provider, address = self.server, urlsplit(self.path)
        match address.path:
            case "/.well-known/openid-configuration":
                endpoints = {
                    f"{name}_endpoint": f"{provider.url}/{name}" for name in ("authorization", "token", "userinfo")
                }
                self.reply({"issuer": provider.url, "jwks_uri": f"{provider.url}/keys", **endpoints})
            case "/authorization":
                asked = provider.asked = dict(parse_qsl(address.query))
                self.reply(
                    {}, 302, Location=f"{asked['redirect_uri']}?{urlencode({'code': 'c', 'state': asked['state']})}"
                )
            case "/userinfo":
                self.reply(provider.identity)
            case "/keys":
                key = jwt.algorithms.ECAlgorithm.to_jwk(provider.key.public_key(), as_dict=True)
                self.reply({"keys": [{**key, "kid": "1", "alg": "ES256"}]})

    def do_POST(self):
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        challenge = base64.urlsafe_b64encode(hashlib.sha256(form["code_verifier"].encode()).digest()).rstrip(b"=")
        if challenge.decode() != self.server.asked["code_challenge"] or form["client_secret"] != SECRET:
            return self.reply({"error": "invalid_grant"}, 400)
        return self.reply({"access_token": "a", "token_type": "Bearer", "id_token": self.server.id_token()})

    def log_message(self, *args):
        pass
