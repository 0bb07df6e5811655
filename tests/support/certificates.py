"""Makes a self-signed TLS certificate for the loopback address."""

import subprocess

from rig.process import HOST


def make_certificate(folder):
    """Returns the paths of the certificate and of its private key."""
    certificate, key = folder / "certificate.pem", folder / "key.pem"
    command = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -addext"
    subprocess.run(
        [*command.split(), f"subjectAltName=IP:{HOST}", "-out", certificate, "-keyout", key],
        check=True,
        capture_output=True,
    )
    return certificate, key
