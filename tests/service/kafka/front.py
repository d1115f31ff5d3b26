"""A front for the embedded broker that ends TLS and checks SASL logins (PLAIN, and SCRAM as in RFC 5802)."""

import hashlib
import hmac
import secrets
import threading
from base64 import b64decode, b64encode

from kafka import errors
from kafka.protocol import sasl
from kafka.protocol.metadata import ApiVersionsRequest

from consumers.dev_broker.relay import Relay
from consumers.dev_broker.server import EmbeddedBroker
from tests.service.kafka.managed import with_versions

USER, PASSWORD = "tagger", "correct horse, battery"


class Front(Relay):
    def __init__(self, tls=None, mechanism=None):
        super().__init__(0)
        if tls:
            self._listener = tls.wrap_socket(self._listener, server_side=True, do_handshake_on_connect=False)
        self._mechanism = mechanism
        self._connection = threading.local()  # each has a thread
        self._broker = EmbeddedBroker(partitions=1, advertised_port=self.port)
        self.start(self._broker.port)

    def close(self):
        self.go_down()
        self._broker.close()

    def _answer(self, request, forward):
        if request.key == ApiVersionsRequest.API_KEY:
            offered = {sasl.SaslHandshakeRequest: 1, sasl.SaslAuthenticateRequest: 1}
            return with_versions(request, forward(request), offered)
        if request.key == sasl.SaslHandshakeRequest.API_KEY:
            return request.answer(self._handshake(request.read(sasl.SaslHandshakeRequest).mechanism))
        if request.key == sasl.SaslAuthenticateRequest.API_KEY:
            return request.answer(self._authenticate(request.read(sasl.SaslAuthenticateRequest).auth_bytes))
        if self._mechanism and not getattr(self._connection, "logged_in", False):
            raise ConnectionAbortedError
        return forward(request)

    def _handshake(self, mechanism):
        if mechanism != self._mechanism:
            code = errors.UnsupportedSaslMechanismError.errno
            return sasl.SaslHandshakeResponse(error_code=code, mechanisms=[self._mechanism])
        self._connection.login = _plain() if mechanism == "PLAIN" else _scram("sha" + mechanism[-3:])
        next(self._connection.login)
        return sasl.SaslHandshakeResponse(mechanisms=[mechanism])

    def _authenticate(self, message):
        try:
            reply, self._connection.logged_in = self._connection.login.send(message.decode())
        except StopIteration:
            code = errors.SaslAuthenticationFailedError.errno
            return sasl.SaslAuthenticateResponse(error_code=code, error_message="Invalid credentials", auth_bytes=b"")
        return sasl.SaslAuthenticateResponse(auth_bytes=reply.encode())


# A login is sent the client's messages, and yields each reply with whether it has succeeded. It ends to refuse.


def _plain():
    if (yield).split("\0")[1:] == [USER, PASSWORD]:
        yield "", True


def _scram(digest):
    def fields(message):
        return dict(field.split("=", 1) for field in message.split(","))

    first = (yield).split(",", 2)[2]
    salt, nonce = secrets.token_bytes(16), fields(first)["r"] + secrets.token_hex(8)
    challenge = f"r={nonce},s={b64encode(salt).decode()},i=4096"
    final, _, proof = (yield challenge, False).rpartition(",p=")
    transcript = ",".join([first, challenge, final]).encode()
    salted = hashlib.pbkdf2_hmac(digest, PASSWORD.encode(), salt, 4096)
    client_key = hmac.digest(salted, b"Client Key", digest)
    signature = hmac.digest(hashlib.new(digest, client_key).digest(), transcript, digest)
    expected = bytes(a ^ b for a, b in zip(client_key, signature, strict=True))
    if (fields(first)["n"], fields(final)["r"], b64decode(proof)) == (USER, nonce, expected):
        verifier = hmac.digest(hmac.digest(salted, b"Server Key", digest), transcript, digest)
        yield f"v={b64encode(verifier).decode()}", True
