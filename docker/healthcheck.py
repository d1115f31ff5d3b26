#!/opt/streamml/bin/python -I
"""The image's health check: asks the worker's /healthz, unless HTTP is off."""

import os
import sys
from http.client import HTTPConnection

host, port = os.environ.get("STREAMML_HTTP_HOST") or "127.0.0.1", int(os.environ.get("STREAMML_HTTP_PORT") or 8080)
if port:
    try:
        connection = HTTPConnection("127.0.0.1" if host in ("0.0.0.0", "::") else host.strip("[]"), port, timeout=5)
        connection.request("GET", "/healthz")
        response = connection.getresponse()
    except OSError as error:
        sys.exit(f"no answer on port {port}: {error}")
    print(response.read().decode(), end="")
    sys.exit(response.status != 200)
