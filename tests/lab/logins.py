"""A login for bowout alone, which a test can rotate and revoke while the lab keeps its own."""
import os
from pathlib import Path


class _Login:
    """`file` holds a secret with every right, and `settings` name it in bowout.conf."""

    def __init__(self, cluster):
        self.cluster, self.name = cluster, f"bowout-{os.urandom(4).hex()}"
        self.file = cluster.dir / f"{self.name}.secret"

    def write(self, secret):
        """Replace the file in one step, as an agent that renews secrets does."""
        Path(self.cluster.secret_file(f"{self.name}.new", secret)).replace(self.file)

    def use_on(self, members):
        for member in members:
            member.configure(login=False, **self.settings)
        return self


class _Password(_Login):
    def __init__(self, cluster):
        super().__init__(cluster)
        self.settings = {"user": self.name, "password_file": self.file}
        cluster.add_user(self.name, "first", role="root")
        self.write("first")

    def _change(self, password):
        change = {"name": self.name, "password": password}
        self.cluster.ask(lambda m: m.call("auth/user/changepw", change))
        self.cluster.wait_applied()

    def revoke(self):
        """Make the secret in the file worthless."""
        self._change(os.urandom(8).hex())

    def renew(self):
        """Put a new secret in the file, and make the one before it worthless."""
        password = os.urandom(8).hex()
        self.write(password)
        self._change(password)


class _Token(_Login):
    REQUESTS = {"consul": {"Policies": [{"Name": "global-management"}]},
                "nomad": {"Type": "management"}}

    def __init__(self, cluster):
        super().__init__(cluster)
        self.settings, self._accessor = {"token_file": self.file}, None
        self.renew()

    def revoke(self):
        """Make the secret in the file worthless."""
        if self._accessor:
            self.cluster.ask(lambda m: m.api("DELETE", f"/v1/acl/token/{self._accessor}"))
            self.cluster.wait_applied()
        self._accessor = None

    def renew(self):
        """Put a new secret in the file, and make the one before it worthless."""
        request = self.REQUESTS[self.cluster.backend]
        token = self.cluster.ask(lambda m: m.api("PUT", "/v1/acl/token", request))
        self.cluster.wait_applied()
        self.write(token["SecretID"])
        self.revoke()
        self._accessor = token["AccessorID"]


class _VaultToken(_Token):
    def revoke(self):
        if self._accessor:
            self.cluster.admin("POST", "auth/token/revoke-accessor", {"accessor": self._accessor})
        self._accessor = None

    def renew(self):
        token = self.cluster.admin("POST", "auth/token/create", {"policies": ["bowout"]})["auth"]
        self.write(token["client_token"])
        self.revoke()
        self._accessor = token["accessor"]


def new_login(cluster):
    """For a cluster that was made with `auth`."""
    return {"etcd": _Password, "vault": _VaultToken}.get(cluster.backend, _Token)(cluster)
