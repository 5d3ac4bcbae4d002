"""Machines that each run Debian's etcd, Patroni and PostgreSQL, set up by Debian's own tools."""
import contextlib
import json
import re
import threading
import urllib.request
from base64 import b64encode

from fleet import FleetMachine
from lab import CA, ROOT, Missing, ServerError, in_parallel, wait_for
from lab.site import example

UNIT, CONFIG, GROUP = "patroni@15-main.service", "/etc/patroni/15-main.yml", "pg-main"
STEP = "/usr/local/sbin/bowout-patroni"
LOGIN = "operator", "rest-password"
DEMOTES = re.compile("(manual failover|switchover): demoting myself")
CHANGES = re.compile(" patroni: |promot|[Dd]emot|failover: |leader (key|lock)|Stopping patroni")

# The address of the REST API stays the template's. Its password comes from the unit's variables.
SECURE_API = """  certfile: /etc/patroni/member.pem
  keyfile: /etc/patroni/member.key
  cafile: /etc/patroni/ca.pem
  verify_client: required
ctl:
  certfile: /etc/patroni/member.pem
  keyfile: /etc/patroni/member.key
"""


class PatroniMachine(FleetMachine):
    packages = ("postgresql", "patroni", "python3-etcd")


class Database:
    """The Patroni and PostgreSQL of one machine. For Writers, it is a member of `cluster`."""

    def __init__(self, cluster, machine):
        self.cluster, self.machine, self.name = cluster, machine, machine.name
        self._kept = threading.local()

    def __repr__(self):
        return f"<patroni {self.name}>"

    def set_up(self, etcd):
        machine, ca = self.machine, self.cluster.ca
        hosts = ",".join(f"{member.address}:{member.port}" for member in etcd)
        machine.write("/etc/patroni/dcs.yml", f"etcd3:\n  hosts: {hosts}\n")
        machine.write("/etc/patroni/env.conf", "PATRONI_RESTAPI_USERNAME={}\n"
                      "PATRONI_RESTAPI_PASSWORD={}\n".format(*LOGIN), 0o600)
        identity = ca.issue(self.name, [machine.host.address])
        for name, path in {"member.pem": identity.cert, "member.key": identity.key,
                           "ca.pem": ca.cert}.items():
            with open(path) as file:
                machine.write(f"/etc/patroni/{name}", file.read())
        template = machine.read("/etc/patroni/config.yml.in")
        machine.write("/etc/patroni/config.yml.in", template.replace(
            "@API_PORT@\n#  certfile", f"@API_PORT@\n{SECURE_API}#  certfile").replace(
            "      - local   replication", f"      - host all postgres {etcd.unused_address}/32 "
            "trust\n      - local   replication"))
        machine.write("/root/contrib/steps/patroni", (ROOT / "contrib/steps/patroni").read_text())
        machine.run("sh", "-ec", f"""
            cd; {example("guides/patroni.md", "contrib/steps")}
            pg_dropcluster 15 main
            pg_createconfig_patroni --hostip={machine.host} --network=10.77.0.0/16 15 main
            systemctl enable --now {UNIT}""").expect(0)

    def api(self, method, path, body=None):
        if not self.machine.has_link():
            raise ServerError(f"{self.machine} is down")
        request = urllib.request.Request(
            f"https://{self.machine.host}:8008{path}", body and json.dumps(body).encode(),
            {"Authorization": b"Basic " + b64encode(":".join(LOGIN).encode())}, method=method)
        try:
            with self.cluster.opener.open(request, timeout=30) as reply:
                return json.load(reply)
        except OSError as error:
            raise ServerError(f"{self}: {method} {path}: {error}") from None

    def status(self):
        return self.api("GET", "/patroni")

    @contextlib.contextmanager
    def _reaching(self):
        if not self.machine.has_link():
            raise ServerError(f"{self.machine} is down")
        try:
            yield
        except self.cluster.driver.Error as error:
            raise ServerError(f"{self}: {error}") from None

    def _connect(self):
        connection = self.cluster.driver.connect(
            host=self.machine.host.address, user="postgres", sslmode="disable", connect_timeout=2,
            tcp_user_timeout=2000)
        connection.autocommit = True
        return connection

    def sql(self, statement, *values):
        with self._reaching(), contextlib.closing(self._connect()) as connection:
            cursor = connection.cursor()
            cursor.execute(statement, values)
            return cursor.fetchall() if cursor.description else None

    def put(self, key, value, timeout):
        """Each writer keeps its connection, as from a pool."""
        with self._reaching():
            if not hasattr(self._kept, "connection") or self._kept.connection.closed:
                self._kept.connection = self._connect()
            self._kept.connection.cursor().execute("INSERT INTO load VALUES (%s, %s)", (key, value))

    def step(self, name, *arguments, called_off="false"):
        """Run the shipped step by itself, with a limit as bowout would."""
        return self.machine.run("timeout", "60", "env", f"BOWOUT_TURN_STEP={name}",
                                f"BOWOUT_TURN_CALLED_OFF={called_off}", STEP, *arguments)

    def start_step(self, name):
        """In the background. Returns a function that gives its output so far."""
        self.machine.run("systemd-run", "--unit=step", f"--setenv=BOWOUT_TURN_STEP={name}",
                         STEP).expect(0)
        return lambda: self.machine.journal("--output=cat", "--unit=step")


class Patroni:
    """A cluster on the machines of a Fleet, with Patroni's stock timers. Its REST API demands a
    client certificate and a password."""
    kind = "Patroni"

    def __init__(self, fleet):
        try:
            import psycopg2
        except ImportError:
            raise Missing("python3-psycopg2 is not installed: run tests/setup") from None
        self.fleet, self.driver, self.ca = fleet, psycopg2, CA(fleet.cluster.dir / "patroni")
        self.opener = urllib.request.build_opener(
            urllib.request.ProxyHandler({}),
            urllib.request.HTTPSHandler(context=self.ca.client_context(self.ca.issue("client"))))
        self.databases = [Database(self, machine) for machine in fleet]
        in_parallel(lambda database: database.set_up(fleet.cluster), self)
        self.wait_healthy()
        self.primary().sql("CREATE TABLE load (key text, value text)")

    def __iter__(self):
        return iter(self.databases)

    def install(self, *phrases):
        """Run the guide's commands that hold these phrases."""
        script = "".join(example("guides/patroni.md", phrase) for phrase in phrases)
        in_parallel(lambda machine: machine.run("sh", "-ec", script).expect(0), self.fleet)

    def primary(self):
        def find():
            for database in self:
                with contextlib.suppress(ServerError):
                    if "location" in database.status().get("xlog", {}):
                        return database
        return wait_for(find, "a primary", timeout=180, every=0.5)

    def replicas(self):
        primary = self.primary()
        return [database for database in self if database is not primary]

    def wait_healthy(self):
        def all_stream():
            status = self.primary().status()
            senders = [each["state"] for each in status.get("replication", [])]
            return (senders == ["streaming"] * (len(self.databases) - 1) and
                    all(each.status().get("timeline") == status["timeline"] for each in self))
        wait_for(all_stream, "every replica to stream", timeout=180, every=0.5)
        return self

    def configure(self, **settings):
        """As `patronictl edit-config`."""
        self.primary().api("PATCH", "/config", settings)

    def keys(self, prefix):
        rows = self.primary().sql("SELECT key FROM load WHERE starts_with(key, %s)", prefix)
        return {key for key, in rows}

    def promotions(self):
        """Each begins a timeline."""
        return self.primary().status()["timeline"] - 1

    def switchovers(self):
        """By Patroni's word."""
        return sum(len(DEMOTES.findall(machine.journal("--output=cat", f"--unit={UNIT}")))
                   for machine in self.fleet)

    def story(self):
        """What Patroni and the step have logged of changes of the primary."""
        lines = [line for machine in self.fleet
                 for line in machine.journal("--output=short-precise").splitlines()]
        return "\n".join(sorted(line[:200] for line in lines if CHANGES.search(line)))

    def failovers(self):
        return self.promotions() - self.switchovers()
