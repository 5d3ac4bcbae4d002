"""A certificate authority for one test."""
import ipaddress
import secrets
import ssl
import subprocess
from collections import namedtuple
from pathlib import Path

from .programs import need_program

Identity = namedtuple("Identity", "cert key")


def _alt_name(name):
    try:
        return f"IP:{ipaddress.ip_address(name)}"
    except ValueError:
        return f"DNS:{name}"


class CA:
    def __init__(self, folder, name="ca"):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.cert, self.key = self._make(name, f"/CN=test {name}", [
            "-addext", "basicConstraints=critical,CA:TRUE", "-addext", "keyUsage=keyCertSign"])

    def _make(self, name, subject, options):
        cert, key = str(self.folder / f"{name}.pem"), str(self.folder / f"{name}-key.pem")
        subprocess.run([need_program("openssl"), "req", "-config", "/dev/null", "-x509", "-nodes",
                        "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-days", "365",
                        "-set_serial", str(secrets.randbits(63)), "-subj", subject,
                        "-keyout", key, "-out", cert, *options], check=True, capture_output=True)
        return Identity(cert, key)

    def issue(self, name, hosts=(), cn=None, usage="serverAuth,clientAuth"):
        """Return (cert, key) paths. `hosts` are addresses and DNS names; no CN unless given."""
        options = ["-CA", self.cert, "-CAkey", self.key, "-addext", f"extendedKeyUsage={usage}"]
        if hosts:
            options += ["-addext", "subjectAltName=" + ",".join(map(_alt_name, hosts))]
        return self._make(name, "/O=test" + (f"/CN={cn}" if cn else ""), options)

    def client_context(self, identity):
        context = ssl.create_default_context(cafile=self.cert)
        context.check_hostname = False
        # A system may prefer P-384, which takes Consul 1.8 about 30 ms for each handshake.
        context.set_ecdh_curve("prime256v1")
        context.load_cert_chain(*identity)
        return context


def with_days(authority, identity, days):
    """A certificate like this one, but ending in so many days; -1 is yesterday."""
    cert = f"{identity.cert}.{days}"
    openssl = [need_program("openssl"), "x509", "-copy_extensions", "copy"]
    request = subprocess.run([*openssl, "-x509toreq", "-in", identity.cert, "-key", identity.key],
                             check=True, capture_output=True).stdout
    subprocess.run([*openssl, "-req", "-CA", authority.cert, "-CAkey", authority.key,
                    "-days", str(days), "-out", cert], input=request, check=True)
    return identity._replace(cert=cert)
