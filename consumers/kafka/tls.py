"""TLS for both clients. Its files are loaded before a client starts, so that a bad one is named at once."""

import re
import ssl

from consumers.kafka.settings import KafkaSettings
from streamml.errors import UserError

_REFUSAL = re.compile(r"certificate verify failed(: [\w ,.'-]*[\w'])?|\w+ alert (?!internal)[a-z ]*[a-z]")


def tls_refusal(error: str) -> str | None:
    """OpenSSL's words for a refused certificate, if an error has them. A broken connection has none."""
    return found[0] if (found := _REFUSAL.search(error)) else None


def tls_context(settings: KafkaSettings) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=settings.tls_ca_file)
    except ssl.SSLError:
        raise UserError(f"--tls-ca-file: {settings.tls_ca_file} holds no certificate in PEM form") from None
    if settings.tls_cert_file:
        password = (
            settings.tls_key_password.get_secret_value() if settings.tls_key_password else ""
        )  # None would prompt
        try:
            context.load_cert_chain(settings.tls_cert_file, settings.tls_key_file, password)
        except ssl.SSLError:
            raise UserError(
                f"--tls-cert-file: cannot load {settings.tls_cert_file}: the certificate and its own key must be in "
                "PEM form, and an encrypted key needs the right --tls-key-password"
            ) from None
    if not settings.tls_verify:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context
