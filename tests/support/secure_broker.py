"""A broker with a TLS and SCRAM listener that allows a user only what its ACLs say."""

import subprocess
import time

from confluent_kafka.admin import (
    AclBinding,
    AclBindingFilter,
    AclOperation,
    AclPermissionType,
    AdminClient,
    ResourcePatternType,
    ResourceType,
    ScramCredentialInfo,
    ScramMechanism,
    UserScramCredentialUpsertion,
)

from tests.support.broker import Broker
from tests.support.tools import program

KEY_STORE_PASSWORD = "only-for-tests"


def self_signed(folder):
    """Makes a key store for 127.0.0.1, and its certificate as a PEM file."""
    store, certificate = folder / "keys.p12", folder / "certificate.pem"
    keytool = [program("keytool", "Java"), "-keystore", store, "-storepass", KEY_STORE_PASSWORD]
    subject = ["-dname", "CN=127.0.0.1", "-ext", "san=ip:127.0.0.1"]
    for step in (
        ["-genkeypair", "-keyalg", "EC", *subject],
        ["-export", "-rfc", "-file", certificate],
    ):
        subprocess.run([*keytool, *step], check=True, capture_output=True)
    return store, certificate


class SecureBroker(Broker):
    """Users connect to `secure_address`. The plain `address` is the administrator's."""

    def __init__(self, folder):
        store, self.certificate = self_signed(folder)
        properties = {
            "ssl.keystore.location": store,
            "ssl.keystore.password": KEY_STORE_PASSWORD,
            "ssl.keystore.type": "PKCS12",
            "sasl.enabled.mechanisms": "SCRAM-SHA-512",
            "listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config": (
                "org.apache.kafka.common.security.scram.ScramLoginModule required;"
            ),
            "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
            "super.users": "User:ANONYMOUS",
        }
        super().__init__(folder, properties, protocols=["SASL_SSL"])
        self.secure_address = self.addresses["SASL_SSL"]

    def add_user(self, name, password, acls):
        """Each ACL is (resource type, pattern type, resource name, operation), as words."""
        admin = AdminClient({"bootstrap.servers": self.address, "log_level": 3})
        scram = ScramCredentialInfo(ScramMechanism.SCRAM_SHA_512, 4096)
        login = UserScramCredentialUpsertion(name, scram, password.encode())
        admin.alter_user_scram_credentials([login])[name].result()

        principal, allow = f"User:{name}", AclPermissionType.ALLOW
        bindings = {
            AclBinding(kind, resource, pattern, principal, "*", operation, allow)
            for kind, pattern, resource, operation in acls
        }
        for created in admin.create_acls(list(bindings)).values():
            created.result()

        # The broker learns of them a moment after the controller.
        theirs = AclBindingFilter(
            ResourceType.ANY,
            None,
            ResourcePatternType.ANY,
            principal,
            None,
            AclOperation.ANY,
            allow,
        )
        while len(admin.describe_acls(theirs).result()) < len(bindings):
            time.sleep(0.05)
