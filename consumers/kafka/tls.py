"""TLS for both clients. Its files are loaded before a client starts, so that a bad one is named at once."""

import re
import ssl
from pathlib import Path

from pydantic import SecretStr

from consumers.kafka.settings import KafkaSettings
from streamml.errors import UserError

_REFUSAL = re.compile(r"certificate verify failed(: [\w ,.'-]*[\w'])?|\w+ alert (?!internal)[a-z ]*[a-z]")


def tls_refusal(error: str) -> str | None:
    """OpenSSL's words for a refused certificate, if an error has them. A broken connection has none."""
    return found[0] if (found := _REFUSAL.search(error)) else None


def tls_context(settings: KafkaSettings) -> ssl.SSLContext:
    files = settings.tls_ca_file, settings.tls_cert_file, settings.tls_key_file
    context = load_tls("--tls", *files, settings.tls_key_password)
    if not settings.tls_verify:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context


def load_tls(
    flag: str, ca_file: Path | None, cert_file: Path | None, key_file: Path | None, key_password: SecretStr | None
) -> ssl.SSLContext:
    """`flag` is how the names of these settings begin."""
    try:
        context = ssl.create_default_context(cafile=ca_file)
    except ssl.SSLError:
        raise UserError(f"{flag}-ca-file: {ca_file} holds no certificate in PEM form") from None
    if cert_file:
        password = key_password.get_secret_value() if key_password else ""  # None would prompt
        try:
            context.load_cert_chain(cert_file, key_file, password)
        except ssl.SSLError:
            raise UserError(
                f"{flag}-cert-file: cannot load {cert_file}: the certificate and its own key must be in "
                f"PEM form, and an encrypted key needs the right {flag}-key-password"
            ) from None
    return context
