import base64
import json
import ssl
import subprocess
import sys
import traceback

import pytest
import trustme
from rich.pretty import pretty_repr

from monitord.sources.base import SourceError
from monitord.sources.endpoint import BasicAuth, Tls
from monitord.sources.http.settings import HttpSettings
from monitord.sources.prometheus.settings import PrometheusSettings
from monitord.sources.scrape.settings import ScrapeSettings
from tests.servers import free_port, program, web_service
from tests.sources.sampling import opened

SECRET = "s3cr3t-value"
BASIC = base64.b64encode(f"me:{SECRET}".encode()).decode()


@pytest.fixture
def secret_file(tmp_path):
    (tmp_path / "secret").write_text(f"{SECRET}\r\n")
    return tmp_path / "secret"


@pytest.fixture(params=["url", "headers", "header_files", "bearer", "basic"])
def credential(request, secret_file):
    """A function from an address to the keys that carry the secret, and the header that results."""
    user, keys, header = {
        "url": (f"me:{SECRET}@", {}, ("authorization", f"Basic {BASIC}")),
        "headers": ("", {"headers": {"X-Key": SECRET}}, ("x-key", SECRET)),
        "header_files": ("", {"header_files": {"X-Key": secret_file}}, ("x-key", SECRET)),
        "bearer": ("", {"bearer_token_file": secret_file}, ("authorization", f"Bearer {SECRET}")),
        "basic": ("", {"basic_auth": BasicAuth("me", secret_file)}, ("authorization", f"Basic {BASIC}")),
    }[request.param]
    return lambda address: {"url": f"http://{user}{address}/?token={SECRET}", **keys}, header


def test_a_credential_follows_a_redirect_at_home_and_none_elsewhere(service, credential):
    keys, header = credential

    def redirect(request):
        service.headers = {"Location": elsewhere.url if request.path == "/next" else "/next"}
        return ""

    service.status, service.body = 302, redirect
    with web_service() as elsewhere, opened(HttpSettings(**keys(service.address))) as api:
        assert api.values()["success"] == 1
    assert [header in request.headers.items() for request in service.requests] == [True, True]
    (foreign,) = elsewhere.requests
    assert SECRET not in repr(foreign) and BASIC not in repr(foreign)


def test_a_body_is_not_sent_to_another_host(service):
    with web_service() as elsewhere, opened(HttpSettings(url=service.url, method="POST", body=SECRET)) as api:
        service.status, service.headers = 307, {"Location": elsewhere.url}
        assert api.values()["success"] == 0
    assert not elsewhere.requests


def echo(request):
    return json.dumps({"status": "error", "error": f"no entry for {request.path} {request.headers}"})


@pytest.mark.parametrize(
    "fault",
    [
        None,
        {"status": 401, "body": echo},
        {"status": 302, "headers": {"Location": f"/?{SECRET}"}},
        {"status": 302, "headers": {"Location": f"http://[{SECRET}"}},
        {"headers": {"Content-Encoding": "gzip"}, "body": SECRET},
        {"headers": {"Content-Length": SECRET}},
    ],
    ids=["refused", "echo", "loop", "bad location", "bad gzip", "bad header"],
)
def test_no_failure_or_repr_shows_a_credential(credential, fault, caplog):
    caplog.set_level("DEBUG")
    shown = []
    with web_service(**fault or {}) as service:
        keys = credential[0](service.address if fault else f"127.0.0.1:{free_port()}")
        for settings in (
            HttpSettings(**keys),
            ScrapeSettings(**keys),
            PrometheusSettings(**keys, queries={"q": "up"}),
        ):
            shown += [repr(settings), str(settings), pretty_repr(settings)]
            with opened(settings) as source:
                try:
                    assert source.values()["success"] == 0
                except SourceError as error:
                    shown += traceback.format_exception(error)
    text = "".join(shown) + caplog.text
    assert "127.0.0.1" in text and SECRET not in text and BASIC not in text


@pytest.mark.parametrize(
    "keys",
    [
        {"url": f"http://me:{SECRET}"},
        {"url": f"me:{SECRET}@host"},
        {"url": f"http://[{SECRET}]/"},
        {"url": f"ftp://me:{SECRET}@host"},
        {"headers": {f"Authorization: Bearer {SECRET}": ""}},
        {"headers": {"X-Key": f"{SECRET}\r\nX-Other: 1"}},
        {"url": f"http://me:{SECRET}@host", "headers": {"authorization": SECRET}},
    ],
)
def test_bad_settings_are_refused_without_quoting_them(keys):
    with pytest.raises(ValueError) as raised:
        HttpSettings(**{"url": "http://127.0.0.1"} | keys)
    assert SECRET not in "".join(traceback.format_exception(raised.value))


def test_a_token_in_the_path_is_not_echoed_either(service):
    service.status, service.body = 404, echo
    settings = PrometheusSettings(url=f"{service.url}/{SECRET}", queries={"q": "up"})
    with opened(settings) as fleet, pytest.raises(SourceError, match="no entry for /<secret>/api"):
        fleet.reading()


def test_a_rotated_token_is_used_and_a_bad_file_is_our_fault_not_the_targets(service, secret_file):
    with opened(HttpSettings(url=service.url, bearer_token_file=secret_file)) as api:
        api.reading()
        secret_file.write_text("new")
        api.reading()
        assert service.requests[-1].headers["authorization"] == "Bearer new"
        for content in (b"", b"a\nb", b"\xff", b"x" * 70_000):
            secret_file.write_bytes(content)
            with pytest.raises(SourceError, match=r"one line|UTF-8"):
                api.reading()
        secret_file.unlink()
        with pytest.raises(SourceError, match="no such file"):
            api.reading()


def test_tls_is_verified_unless_told_otherwise_and_can_show_a_certificate(tmp_path, caplog):
    authority, ca, cert = trustme.CA(), tmp_path / "ca.pem", tmp_path / "client.pem"
    authority.cert_pem.write_to_path(ca)
    authority.issue_cert("client").private_key_and_cert_chain_pem.write_to_path(cert)
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("shop.test").configure_cert(context)
    authority.configure_trust(context)

    def success(**keys):
        with opened(HttpSettings(url=f"https://{service.address}", tls=Tls(**keys))) as api:
            return api.values()["success"]

    trusting = {"ca_file": ca, "server_name": "shop.test"}
    with web_service(tls=context) as service:
        assert (success(), success(ca_file=ca)) == (0, 0)
        assert caplog.text.count("certificate refused") == 2
        assert (success(**trusting), success(insecure_skip_verify=True)) == (1, 1)
        context.verify_mode = ssl.CERT_REQUIRED
        assert (success(**trusting), success(**trusting, cert_file=cert)) == (0, 1)
        with pytest.raises(SourceError, match=r"cannot load .*absent"):
            success(ca_file=tmp_path / "absent")


@pytest.fixture
def private_ca(tmp_path):
    """The file of a CA from plain `openssl req -x509`, which has no key usage, and a server's context."""
    new = "req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256"
    for command in (
        f"{new} -subj /CN=ca -keyout ca.key -out ca.pem",
        f"{new} -subj /CN=shop -keyout shop.key -out shop.pem -CA ca.pem -CAkey ca.key"
        " -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE",
    ):
        subprocess.run([program("openssl"), *command.split()], cwd=tmp_path, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "shop.pem", tmp_path / "shop.key")
    return tmp_path / "ca.pem", context


# It runs in a process of its own, because the system's authorities are loaded only once.
PROBE_AS_IN_PYTHON_3_13 = """
import pathlib, ssl, sys

def strict(*args, create=ssl.create_default_context, **keys):
    context = create(*args, **keys)
    context.verify_flags |= ssl.VERIFY_X509_STRICT
    return context

if sys.version_info < (3, 13):
    ssl.create_default_context = strict

from monitord.sources.endpoint import Tls
from monitord.sources.http.settings import HttpSettings
from tests.sources.sampling import opened

with opened(HttpSettings(url=sys.argv[1], tls=Tls(*map(pathlib.Path, sys.argv[2:])))) as api:
    print(api.values()["success"])
"""


@pytest.mark.parametrize(("trusted_by", "success"), [("ca_file", 1), ("the system", 1), ("nobody", 0)])
def test_an_ordinary_private_ca_is_accepted(private_ca, trusted_by, success, monkeypatch, pytestconfig):
    ca, context = private_ca
    if trusted_by == "the system":
        monkeypatch.setenv("SSL_CERT_FILE", str(ca))
    with web_service(tls=context) as service:
        argv = [sys.executable, "-c", PROBE_AS_IN_PYTHON_3_13, f"https://{service.address}"]
        argv += [ca] if trusted_by == "ca_file" else []
        assert float(subprocess.check_output(argv, cwd=pytestconfig.rootpath)) == success


def test_a_redirect_elsewhere_trusts_the_private_ca_but_is_shown_no_certificate(service, private_ca):
    ca, context = private_ca
    tls = Tls(ca_file=ca, cert_file=ca.with_name("shop.pem"), key_file=ca.with_name("shop.key"))
    with web_service(tls=context) as elsewhere, opened(HttpSettings(url=service.url, tls=tls)) as api:
        service.status, service.headers = 302, {"Location": f"https://{elsewhere.address}"}
        assert api.values()["success"] == 1
        context.load_verify_locations(ca)
        context.verify_mode = ssl.CERT_REQUIRED
        assert api.values()["success"] == 0
