"""A real kube-apiserver, as a client of one of the lab's etcd clusters."""
import contextlib
import http.client
import json
import ssl
from pathlib import Path

from .programs import server_program
from .waiting import ServerError, wait_for

KUBERNETES = "kubelet-1.34"


class ApiServer:
    """It ends with its host. `files` maps its flags to certificates and keys, and `login` is the
    (cert, key) of a client. To Writers it is a member, whose keys are the names of ConfigMaps."""
    MAPS = "/api/v1/namespaces/default/configmaps"

    def __init__(self, host, etcd, files, login):
        self.host, self.cluster = host, self
        self.tls = ssl.create_default_context(cafile=files["client-ca-file"])
        self.tls.load_cert_chain(*login)
        self.tls.check_hostname = False  # its certificate may be a node's
        with open(etcd.dir / "apiserver.log", "w") as log:
            process = host.spawn([
                server_program(KUBERNETES, "kube-apiserver"), f"--advertise-address={host}",
                "--etcd-servers=" + ",".join(member.url for member in etcd),
                "--service-account-issuer=https://example.invalid",
                *(f"--{flag}={path}" for flag, path in files.items())], stdout=log, stderr=log)

        def ready():
            assert process.returncode is None, Path(log.name).read_text()[-2000:]
            return self.call("GET", "/readyz") and self.call("GET", "/api/v1/namespaces/default")
        wait_for(ready, "the API server to be ready", timeout=180, every=0.5)

    @classmethod
    def of(cls, host, etcd):
        """With certificates from the CA of a cluster that has `tls`."""
        own = etcd.ca.issue("apiserver", [host.address], cn="apiserver")
        files = {"etcd-cafile": etcd.ca.cert, "client-ca-file": etcd.ca.cert,
                 "etcd-certfile": own.cert, "etcd-keyfile": own.key,
                 "tls-cert-file": own.cert, "tls-private-key-file": own.key,
                 "service-account-key-file": own.cert, "service-account-signing-key-file": own.key}
        return cls(host, etcd, files, own)

    def connect(self, timeout):
        return http.client.HTTPSConnection(self.host.address, 6443, timeout=timeout,
                                           context=self.tls)

    def call(self, method, path, body=None, timeout=10):
        with contextlib.closing(self.connect(timeout)) as connection:
            return self.call_over(connection, method, path, body)

    @staticmethod
    def call_over(connection, method, path, body):
        """A connection that fails is closed, and opens again at its next call."""
        try:
            connection.request(method, path, body and json.dumps(body),
                               {"Content-Type": "application/json"})
            reply = connection.getresponse()
            text = reply.read()
        except (OSError, http.client.HTTPException) as error:
            connection.close()
            raise ServerError(f"the API server: {method} {path}: {error!r}") from None
        if reply.status not in (200, 201):
            raise ServerError(f"the API server: {method} {path}: {reply.status} {text[:300]!r}")
        return text

    def put(self, key, value, timeout):
        self.call("POST", self.MAPS,
                  {"metadata": {"name": key.replace("/", ".")}, "data": {"value": value}}, timeout)

    def keys(self, prefix):
        items = json.loads(self.call("GET", self.MAPS, timeout=60))["items"]
        names = {item["metadata"]["name"].replace(".", "/") for item in items}
        return {name for name in names if name.startswith(prefix)}
