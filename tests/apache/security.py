"""A cluster with TLS, logins and access control lists."""

import uuid

import trustme
from confluent_kafka.admin import (
    AclBinding,
    AclBindingFilter,
    AdminClient,
    ScramCredentialInfo,
    ScramMechanism,
    UserScramCredentialUpsertion,
)
from cryptography.hazmat.primitives import serialization

from tests.apache.cluster import ApacheKafka
from tests.apache.network import HOST

USER, PASSWORD = "tagger", "correct horse, battery"  # who may do anything, as may a client with a certificate
_LISTENERS = {"TLS": "SSL", "MUTUAL": "SSL", "LOGIN": "SASL_SSL", "CLEAR": "SASL_PLAINTEXT"}
_MODULE = "org.apache.kafka.common.security.{}LoginModule required"


def private_key(certificate, password=None):
    """In PKCS #8, as PEM."""
    key = serialization.load_pem_private_key(certificate.private_key_pem.bytes(), None)
    encryption = serialization.BestAvailableEncryption(password.encode()) if password else serialization.NoEncryption()
    return key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, encryption)


class SecureKafka(ApacheKafka):
    """Its listeners are TLS, MUTUAL, LOGIN (PLAIN and SCRAM over TLS) and CLEAR (SCRAM-SHA-512 without TLS)."""

    def __init__(self, folder, version, size=1):
        self.authority, self.ca_file = trustme.CA(), folder / "ca.pem"
        self.authority.cert_pem.write_to_path(self.ca_file)
        own = self.authority.issue_cert(HOST)
        (folder / "broker.pem").write_bytes(private_key(own) + own.cert_chain_pems[0].bytes())
        scram = _MODULE.format("scram.Scram") + ";"
        properties = {
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": folder / "broker.pem",
            "ssl.truststore.type": "PEM",
            "ssl.truststore.location": self.ca_file,
            "ssl.principal.mapping.rules": f"RULE:^.*$/{USER}/",
            "listener.name.mutual.ssl.client.auth": "required",
            "listener.name.login.sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512",
            "listener.name.login.plain.sasl.jaas.config": f'{_MODULE.format("plain.Plain")} user_{USER}="{PASSWORD}";',
            "listener.name.login.scram-sha-256.sasl.jaas.config": scram,
            "listener.name.login.scram-sha-512.sasl.jaas.config": scram,
            "listener.name.clear.sasl.enabled.mechanisms": "SCRAM-SHA-512",
            "listener.name.clear.scram-sha-512.sasl.jaas.config": scram,
            "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
            "super.users": f"User:ANONYMOUS;User:{USER}",
            "auto.create.topics.enable": "false",
        }
        super().__init__(folder, version, size, properties, _LISTENERS)

    def login(self, user=USER, mechanism="SCRAM-SHA-512", password=PASSWORD):
        """The `KafkaSettings` of a user."""
        return {
            "bootstrap_servers": self.address_of("LOGIN"),
            "tls_ca_file": self.ca_file,
            "sasl_mechanism": mechanism,
            "sasl_username": user,
            "sasl_password": password,
        }

    def new_user(self, permissions):
        """The name of a user with only these permissions, each an operation, a kind of resource and its name."""
        user = f"user-{uuid.uuid4().hex[:8]}"
        self.set_password(user, PASSWORD)
        self.ask(AdminClient.create_acls, [AclBinding(*_acl(user, *each)) for each in permissions])
        return user

    def revoke(self, user, permission):
        self.ask(AdminClient.delete_acls, [AclBindingFilter(*_acl(user, *permission))])

    def set_password(self, user, password, mechanism=ScramMechanism.SCRAM_SHA_512):
        credential = UserScramCredentialUpsertion(user, ScramCredentialInfo(mechanism, 4096), password.encode())
        self.ask(AdminClient.alter_user_scram_credentials, [credential])

    def denials(self, user):
        """What the brokers have logged of this user's requests that they refused."""
        lines = (line for node in self.nodes for line in node.log.read_text().splitlines())
        return [line for line in lines if f"User:{user} is Denied" in line]

    def _start(self):
        super()._start()
        for mechanism in (ScramMechanism.SCRAM_SHA_256, ScramMechanism.SCRAM_SHA_512):
            self.set_password(USER, PASSWORD, mechanism)


def _acl(user, operation, kind, name):
    return kind, name, "literal", f"User:{user}", "*", operation, "allow"
