"""The TLS contexts of the HTTP client. They accept the same certificates on every version of Python."""

import ssl
from functools import cache

from monitord.sources.base import SourceError
from monitord.sources.endpoint import Tls
from monitord.sources.failures import describe


def client_context(tls: Tls, *, at_home: bool) -> ssl.SSLContext:
    """A host that a redirect leads to is shown no certificate, and may have a public or the private CA."""
    if tls == Tls(server_name=tls.server_name):
        return _shared_context()
    try:
        context = _new_context(tls if at_home else Tls())
        if tls.ca_file and not at_home:
            context.load_verify_locations(tls.ca_file)
        if tls.cert_file and at_home:
            # Without a password, OpenSSL would wait at the terminal for that of an encrypted key.
            context.load_cert_chain(tls.cert_file, tls.key_file, password="")
    except OSError as error:
        files = ", ".join(str(file) for file in (tls.ca_file, tls.cert_file, tls.key_file) if file)
        raise SourceError(f"cannot load {files}: {describe(error)}") from None
    if tls.insecure_skip_verify:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context


@cache
def _shared_context() -> ssl.SSLContext:
    """Loading the system's authorities is slow, so the sources without TLS settings share one context."""
    return _new_context(Tls())


def _new_context(tls: Tls) -> ssl.SSLContext:
    context = ssl.create_default_context(cafile=tls.ca_file)
    # Python 3.13 turns both flags on. The first refuses a CA without a key usage, as `openssl req -x509`
    # makes it and as curl and Prometheus accept it. The second lets an intermediate CA be the trusted one.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    context.set_alpn_protocols(["http/1.1"])
    return context
