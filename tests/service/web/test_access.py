import socket

import pytest
from pydantic import ValidationError

from consumers.settings import HttpSettings
from consumers.web import listener
from streamml.errors import UserError
from tests.apache.cluster import free_port
from tests.service.web.conftest import news

GUARDED = [("/", None), ("/status", None), ("/predict", {"text": "wheat"})]
OPEN = ["/healthz", "/readyz", "/metrics"]


def guarded(site, headers=None):
    return {site.ask(path, body, headers).status for path, body in GUARDED}


def test_the_default_is_loopback():
    with listener.listen(HttpSettings()) as server:
        assert server.getsockname()[0] == "127.0.0.1"


@pytest.mark.parametrize("host", ["127.0.0.1", "0.0.0.0"])
def test_a_token_guards_all_but_health_and_metrics(start, host):
    site = start(http_host=host, http_token="sesame\n").take(news(50)).ready()
    assert {site.ask(path).status for path in OPEN} == {200}
    for wrong in ("", "Bearer", "Bearer sesam", "Bearer sésame", "Basic sesame", "sesame"):
        assert guarded(site, {"Authorization": wrong}) == {401}
    assert guarded(site, {"Authorization": "Bearer sesame", "Host": "tagger.example"}) == {200}
    page = site.ask("/", headers={"Accept": "text/html"})
    assert page.status == 401
    assert b"sesame" not in page.body
    assert b"grain" not in page.body


def test_beyond_loopback_and_without_a_token_they_are_closed(start):
    site = start(http_host="0.0.0.0").ready()
    assert {site.ask(path).status for path in OPEN} == {200}
    assert guarded(site) == guarded(site, {"Authorization": "Bearer "}) == {403}
    assert "STREAMML_HTTP_TOKEN" in site.ask("/").json()["error"]


@pytest.mark.parametrize("token", ["", " ", "two words", "naïve"])
def test_a_token_that_no_header_could_carry_is_refused(token):
    with pytest.raises(ValidationError, match="without spaces"):
        HttpSettings(http_token=token)


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:9000"}, 200),
        ({"Host": "[::1]:8080"}, 200),
        ({"Host": "localhost:9000", "Origin": "http://localhost:9000"}, 200),
        ({"Sec-Fetch-Site": "same-origin"}, 200),
        ({"Host": "other.example:8080"}, 403),
        ({"Host": "localhost.other.example", "Sec-Fetch-Site": "same-origin"}, 403),
        ({"Origin": "http://other.example"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
        ({"Sec-Fetch-Site": "same-site"}, 403),
    ],
)
def test_on_loopback_another_site_gets_nothing(site, headers, status):
    assert guarded(site, headers) == {status}


def test_a_busy_port_is_refused_by_name(start):
    port = start().settings.http_port
    with pytest.raises(UserError, match=f"port {port} is in use.*--http-port"):
        start(http_port=port)


def test_workers_without_a_port_take_the_next_free_one(start, monkeypatch):
    ports = [free_port(), free_port()]
    monkeypatch.setattr(listener, "USUAL_PORTS", ports)
    sites = [start(http_port=None), start(http_port=None).ready()]
    assert [site.status.address for site in sites] == [f"http://127.0.0.1:{port}" for port in ports]
    assert [site.ask("/readyz").status for site in sites] == [503, 200]
    with pytest.raises(UserError, match="are in use"):
        start(http_port=None)


@pytest.mark.parametrize("host", ["localhost", "::1", "[::1]"])
def test_other_names_of_loopback_need_no_token(start, host):
    if ":" in host:
        try:
            socket.create_server(("::1", 0), family=socket.AF_INET6).close()
        except OSError:
            pytest.skip("needs IPv6")
    assert guarded(start(http_host=host).ready()) == {200}


def test_a_host_that_is_no_address_is_refused_by_name(start):
    with pytest.raises(UserError, match=r"--http-host 127\.0\.\.1 is not an address"):
        start(http_host="127.0..1")
