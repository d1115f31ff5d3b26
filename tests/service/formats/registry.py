"""A stand-in for a Schema Registry, for the faults and logins that a real one cannot be made to show.

`tests/service/connect` holds it to the answers of a real one.
"""

import json
import re
import threading
from base64 import b64encode
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from io import BytesIO
from urllib.parse import unquote, urlsplit

import fastavro


class StandInRegistry:
    def __init__(self, tls=None, login=None):
        self.schemas, self.subjects, self.requests = [], {}, []
        self.failure = None  # an HTTP status to answer with, or "hang up"
        self._login = login and f"Basic {b64encode(login.encode()).decode()}"
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.registry = self
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.url = f"http{'s' if tls else ''}://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def add(self, subject, schema, kind="AVRO", references=()):
        """Gives the five bytes that begin its records."""
        text = schema if isinstance(schema, str) else json.dumps(schema)
        return self._register(subject, {"schema": text, "schemaType": kind, "references": list(references)}).to_bytes(5)

    def avro(self, subject, schema):
        """Gives a function that frames a value."""
        header, parsed = self.add(subject, json.dumps(schema)), fastavro.parse_schema(schema)

        def frame(value):
            fastavro.schemaless_writer(stream := BytesIO(), parsed, value)
            return header + stream.getvalue()

        return frame

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def answer(self, path, body, login):
        self.requests.append(path)
        if self.failure:
            return self.failure, {"message": "failing"}
        if login != self._login:
            return 401, {"error_code": 401, "message": "Unauthorized"}
        if found := re.fullmatch(r"/schemas/ids/(\d+)", path):
            known = 0 < int(found[1]) <= len(self.schemas)
            return (200, self.schemas[int(found[1]) - 1]) if known else (404, {"error_code": 40403, "message": ""})
        if not (found := re.fullmatch(r"/subjects/([^/]+)(/versions)?(?:/(\w+))?", path)):
            return 404, {"error_code": 404, "message": "HTTP 404 Not Found"}
        subject, version = unquote(found[1]), found[3]
        if body and found[2]:
            return 200, {"id": self._register(subject, body)}
        if not (ids := self.subjects.get(subject)):
            return 404, {"error_code": 40401, "message": ""}
        for place, number in reversed(list(enumerate(ids, 1))):
            if self.schemas[number - 1] == _stored(body) if body else version in ("latest", str(place)):
                return 200, self.schemas[number - 1] | {"id": number, "subject": subject, "version": place}
        return 404, {"error_code": 40403 if body else 40402, "message": ""}

    def _register(self, subject, body):
        if (schema := _stored(body)) not in self.schemas:
            self.schemas.append(schema)
        number, ids = self.schemas.index(schema) + 1, self.subjects.setdefault(subject, [])
        if number not in ids:
            ids.append(number)
        return number


def _stored(body):
    """Avro is the default type, and is not named."""
    return {key: body[key] for key in ("schema", "schemaType", "references") if body.get(key) not in (None, [], "AVRO")}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"] or 0)) or "null")
        status, answer = self.server.registry.answer(urlsplit(self.path).path, body, self.headers["Authorization"])
        if status != "hang up":
            self.send_response(status)
            self.send_header("Content-Length", len(data := json.dumps(answer).encode()))
            self.end_headers()
            self.wfile.write(data)

    do_POST = do_GET

    def log_message(self, *_):
        pass
