"""Words for a failed connection. Libraries quote URLs and replies, so their messages are not used."""

import os
import socket
import ssl


def describe(error: BaseException) -> str:
    """
    >>> describe(ConnectionRefusedError(111, "Connect call failed ('10.0.0.1', 80)"))
    'connection refused'
    """
    while isinstance(error.__cause__, OSError):
        error = error.__cause__
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"certificate refused: {error.verify_message}"
    if isinstance(error, ssl.SSLError):
        return f"TLS failed: {error.reason or 'unreadable data'}"
    if isinstance(error, socket.gaierror | UnicodeError):
        return "the host's name does not resolve"
    if isinstance(error, TimeoutError):
        return "timed out"
    if isinstance(error, OSError):
        return os.strerror(error.errno).lower() if error.errno else "cannot connect"
    return f"broken reply ({type(error).__name__})"
