"""Tours of the commands and the API. `record` takes a release on them, and the tests take today's
binary. A tour may gain stops, but those that a release has recorded must stay as they are."""
import contextlib
import json
import signal

from lab import Network, new_cluster, wait_for
from lab.daemon import samples, start_daemon
from lab.etcd_settings import AT_ONCE
from lab.host import STATE_DIR
from lab.site import reports

from .recordings import RECORD_TOURS, WORDS, of_command, of_metrics, outline

REASON = "kernel update"
USER = "alice"
PROTECTION = ("protected", "setup", "bowout_version", "confirmed", "waiting")  # in `status`
RECORD_WORDS = WORDS | {"turns[].kind", "turns[].skipped[]", "turns[].forced", "members[].setup",
                        "members[].protected", "members[].waiting.kind", "waiting.held",
                        "stops[].held", "stops[].server", "freeze.user"}


@contextlib.contextmanager
def same_cluster(backend, size=3):
    """A cluster whose members have the same addresses and ids each time, so that what a release
    stored in one can be put into another byte for byte."""
    config = {**AT_ONCE, "initial-cluster-token": "release"} if backend == "etcd" else {}
    with Network(), new_cluster(backend, size, config=config) as cluster:
        for number, member in enumerate(cluster, 1):
            uuid = f"00000000-0000-4000-8000-{number:012}"
            if backend == "consul":
                member.id = uuid
            elif backend == "nomad":
                (member.data_dir / "server").mkdir(parents=True)
                (member.data_dir / "server/node-id").write_text(uuid)
        yield settled(cluster.start())


def settled(cluster):
    cluster.wait_healthy()
    return cluster if cluster.backend == "etcd" else cluster.wait_autopilot()


def metrics_text(member):
    member.bowout("status", "--textfile", "/run/bowout.prom").expect(0)
    return member.host.read("/run/bowout.prom")


def counters(member):
    """The metrics that come from the local state."""
    return {name: value for name, value in samples(metrics_text(member)).items()
            if name.startswith(("bowout_drained", "bowout_stops_", "bowout_handoff_",
                                "bowout_last_stop_"))}


def maintenance_note(member):
    return member.api("GET", "/v1/agent/checks").get("_node_maintenance", {}).get("Notes")


def put_state(cluster, state, edit=str):
    """Give a member the files that keep_state() recorded, each passed through `edit`."""
    member = cluster[state["member"]]
    assert member.url == state["url"], "the lab gives out other addresses than it did"
    member.host.forget()
    for name, text in state["files"].items():
        member.host.write(f"{STATE_DIR}/{name}", edit(text))
    return member


class Tour:
    """What was seen: `outputs` in outline, and `slots` and `states` as they were stored."""

    def __init__(self):
        self.seen = {"outputs": {}, "slots": {}, "states": {}}

    def run(self, name, where, command, *args, words=WORDS):
        result = where.bowout(command, "--json", *args)
        self.seen["outputs"][name] = of_command(result, words)
        return result

    def ask(self, name, answer):
        seen = {"status": answer.status, "type": answer.headers["Content-Type"]}
        if seen["type"] == "application/json":
            seen["json"] = outline(answer.json)
        self.seen["outputs"][name] = seen

    def keep_metrics(self, name, text):
        self.seen["outputs"][name] = of_metrics(text)

    def keep_slot(self, text, name=None):
        self.seen["slots"][name or json.loads(text)["kind"]] = text

    def keep_state(self, name, member, **more):
        files = {str(path.relative_to(member.state_dir)): path.read_text()
                 for path in sorted(member.state_dir.rglob("*")) if path.is_file()}
        self.seen["states"][name] = {"member": member.name, "url": member.url, "files": files,
                                     **more}


def _evict(tour, cluster):
    asker, dead = cluster["n2"], cluster["n4"]
    name = dead.id
    tour.run("evict of a live member", asker, "evict", name, "--timeout=2s")
    tour.run("evict --dead of nobody", asker, "evict", "--dead")
    dead.kill()
    cluster.wait_healthy()
    tour.run("evict", asker, "evict", name, "--wait=2m").expect(0)
    tour.run("evict again", asker, "evict", name)
    tour.keep_state("evicted", asker, evicted=name)
    settled(cluster)


def _stop(tour, cluster):
    member, other = cluster["n1"], cluster["n2"]
    tour.run("status", member, "status")
    tour.run("check", member, "check")
    tour.run("check of too few voters", member, "check", "--expect-voters=5")
    tour.run("drain with too few voters", member, "drain", "--expect-voters=5")
    tour.run("drain --dry-run", member, "drain", "--dry-run")
    tour.run("drain at a dead endpoint", member, "drain", "--backend", cluster.backend,
             "--endpoint", f"http://{member.address}:1", "--state-dir=/run/other")
    tour.run("leave below the floor", member, "leave", "--min-voters=3")
    if cluster.backend == "etcd":  # the one backend whose hand-over is the same in every version
        cluster.make_leader(member)
    tour.run("stop", member, "stop", "--reason", REASON,
             words=WORDS | {"handoff"} if cluster.backend == "etcd" else WORDS).expect(0)
    cluster.wait_healthy()
    tour.keep_slot(cluster.slot_text())
    tour.keep_state("stopped", member)
    tour.run("stop again", member, "stop")
    tour.run("drain out of turn", other, "drain")
    tour.run("unlock --dry-run", other, "unlock", "--dry-run")
    member.start()
    settled(cluster)
    tour.run("resume", member, "resume").expect(0)
    tour.run("resume again", member, "resume")


def _drain(tour, cluster):
    member, other = cluster["n1"], cluster["n2"]
    consul = cluster.backend == "consul"
    tour.run("drain", member, "drain", "--reason", REASON, *["--maintenance"] * consul).expect(0)
    settled(cluster)
    tour.keep_slot(cluster.slot_text())
    tour.keep_state("drained", member, counters=counters(member),
                    maintenance=maintenance_note(member) if consul else None)
    tour.keep_metrics("textfile", metrics_text(member))
    tour.run("status of a held slot", other, "status")
    member.bowout("resume").expect(0)
    tour.run("guard", member, "guard", "--", "true")
    tour.run("guard of a failure", member, "guard", "--", "sh", "-c", "exit 7")
    tour.run("unlock", other, "unlock")
    tour.run("unlock again", other, "unlock")
    tour.run("guard of no program", member, "guard", "--", "/no/such/program")
    tour.run("drain --cluster", member, "drain", "--cluster", "--reason", REASON).expect(0)
    tour.keep_slot(cluster.slot_text())
    tour.run("guard in a shutdown", other, "guard", "--", "true")
    settled(cluster).write_slot("not a record")
    tour.run("status of an unreadable slot", other, "status")
    tour.run("drain with an unreadable slot", other, "drain")
    cluster.clear_slot()
    member.bowout("resume").expect(0)


def _serve(tour, cluster):
    member, other = cluster["n1"], cluster["n2"]
    api = start_daemon(member)
    wait_for(lambda: api.get("/readyz").status == 200, "the member to be ready")
    for path in ("/healthz", "/readyz", "/v1/status", "/metrics", "/v1/drain", "/nowhere"):
        tour.ask(f"GET {path}", api.get(path))
    tour.ask("POST /v1/drain with no token", api.post("/v1/drain", token=None))
    tour.ask("POST /v1/drain with an unknown key", api.post("/v1/drain", {"no-such-key": 1}))
    tour.ask("POST /v1/drain, dry", api.post("/v1/drain", {"dry_run": True, "to": other.id}))
    tour.ask("POST /v1/drain",
             api.post("/v1/drain", {"reason": REASON, "wait": "1m", "force": False}))
    tour.ask("GET /readyz when drained", api.get("/readyz"))
    wait_for(lambda: api.get("/v1/status").json["slot"], "the status to show the slot")
    tour.keep_metrics("metrics", api.get("/metrics").text)
    tour.ask("POST /v1/resume", api.post("/v1/resume", {"wait": "1m"}))
    other.bowout("drain").expect(0)
    tour.ask("POST /v1/drain out of turn", api.post("/v1/drain"))
    api.running.signal(signal.SIGTERM)
    api.running.wait().expect(0)

    api = start_daemon(member, "--fleetlock", listen=f"unix:{member.dir}/api")
    tour.ask("POST /v1/pre-reboot out of turn", api.fleetlock("/v1/pre-reboot"))
    other.bowout("resume").expect(0)
    for path in ("/v1/pre-reboot", "/v1/steady-state"):
        tour.ask(f"POST {path}", api.fleetlock(path))
    api.running.signal(signal.SIGTERM)
    api.running.wait().expect(0)


def _slot_of_a_leave(cluster, leaving):
    """It is freed as soon as the member is out, so it is read from etcd's history, or else while
    the others notice."""
    witness = cluster["n1"]
    if cluster.backend == "etcd":
        leaving.wait()
        revision = int(witness.call("kv/range", {"key": "AA=="})["header"]["revision"])
        return witness.get(cluster.slot_key, revision=revision - 1)

    def read():
        text = witness.get_local(cluster.slot_key)
        return text and json.loads(text)["kind"] == "leave" and text
    return wait_for(read, "the slot to be a leave", every=0)


def _leave(tour, cluster, catch_slot):
    member = cluster["n3"]
    leaving = member.start_bowout("leave", "--json", "--reason", REASON, "--timeout=1m")
    if catch_slot:
        tour.keep_slot(_slot_of_a_leave(cluster, leaving))
    tour.seen["outputs"]["leave"] = of_command(leaving.wait())
    tour.keep_state("left", member)


def of_backend(backend, recording=False):
    tour = Tour()
    with same_cluster(backend, 4) as cluster:
        for part in (_evict, _stop, _drain, _serve):
            part(tour, cluster)
        _leave(tour, cluster, catch_slot=recording or backend == "etcd")
    return tour.seen


class RecordTour(Tour):
    """Also `keys`: those beside the slot as they were stored, and `shown`: what the release itself
    made of them."""

    def __init__(self, cluster):
        super().__init__()
        self.cluster = cluster
        self.seen.update(keys={}, shown={})

    def run(self, name, where, command, *args):
        result = where.bowout(command, "--json", *args, env={"SUDO_USER": USER})
        self.seen["outputs"][name] = of_command(result, RECORD_WORDS)
        return result

    def keep_slot(self, name):
        super().keep_slot(self.cluster.slot_text(), name)

    def keep_keys(self, prefix):
        cluster = self.cluster
        found = {key: cluster.get(key) for key in sorted(cluster.keys(cluster.slot_key + prefix))}
        self.seen["keys"].update(found)
        self.seen["outputs"][f"the keys slot{prefix}"] = outline(
            [json.loads(text) for text in found.values()], {"[].format"})


def _handover(tour, cluster):
    member, other = cluster["n1"], cluster["n2"]
    cluster.make_leader(member)
    settled(cluster)
    tour.run("handover --dry-run", other, "handover", "--dry-run")
    tour.run("handover to nobody", other, "handover", "--to=n9")
    tour.run("handover", other, "handover", "--to", other.id).expect(0)
    settled(cluster)
    tour.run("handover again", other, "handover", "--to", other.id)


def _freeze(tour, cluster):
    member, other = cluster["n1"], cluster["n2"]
    tour.run("freeze with no reason", other, "freeze")
    tour.run("freeze --dry-run", other, "freeze", "--reason", REASON, "--dry-run")
    tour.run("freeze", other, "freeze", "--reason", REASON).expect(0)
    tour.keep_slot("freeze")
    tour.seen["shown"]["freeze"] = tour.run("status in a freeze", member, "status").json["freeze"]
    tour.keep_metrics("textfile in a freeze", metrics_text(member))
    tour.run("drain in a freeze", member, "drain")
    tour.run("freeze --for", other, "freeze", "--reason", REASON, "--for=1h").expect(0)
    tour.keep_slot("freeze with an end")
    tour.run("status in a freeze with an end", member, "status")
    tour.run("thaw", other, "thaw").expect(0)
    tour.run("thaw again", other, "thaw")
    member.bowout("drain", "--reason", REASON).expect(0)
    tour.run("freeze during a turn", other, "freeze", "--reason", REASON).expect(0)
    tour.keep_slot("frozen drain")
    other.bowout("thaw").expect(0)
    member.bowout("resume").expect(0)
    for command in ("freeze", "thaw") * 3:  # so that the history comes to a second page
        member.bowout(command, "--reason", REASON).expect(0)


def _site_steps(tour, cluster):
    member = settled(cluster)["n1"]
    tour.run("drain whose step fails", member, "drain", "--before-stop=false")
    tour.run("stop with steps", member, "stop", "--reason", REASON, "--before-stop=true",
             "--after-start=true").expect(0)
    cluster.wait_healthy()
    tour.keep_slot("pinned stop")
    tour.keep_state("in a turn", member)
    member.start()
    settled(cluster)
    tour.run("resume with a step", member, "resume", "--after-start=true").expect(0)


def _proceed(tour, cluster):
    member, other = cluster["n1"], cluster["n2"]
    tour.run("proceed of nothing", member, "proceed")
    other.bowout("drain", "--reason", REASON).expect(0)
    hook = member.start_bowout("hook stop", "--json", "--wait=1s", "--hold=forever")
    wait_for(lambda: (member.bowout("status", "--json").json["waiting"] or {}).get("held")
             and reports(other)["n1"]["waiting"], "the hold to show")
    tour.run("status of a held stop", member, "status")
    tour.keep_metrics("textfile of a held stop", metrics_text(member))
    tour.keep_keys("-members")
    tour.seen["shown"]["members"] = {name: {field: each[field] for field in PROTECTION}
                                     for name, each in reports(other).items()}
    tour.run("proceed --dry-run", member, "proceed", "--dry-run")
    tour.run("proceed", member, "proceed").expect(0)
    hook.wait().expect(0)
    member.start()
    settled(cluster)
    member.bowout("resume").expect(0)


def _borrow(tour, cluster):
    """From the drain that _proceed() has left."""
    member, other = cluster["n1"], cluster["n2"]
    tour.run("hook stop that borrows", member, "hook stop", "--wait=1s").expect(0)
    cluster.wait_healthy()
    tour.keep_slot("borrowed drain")
    tour.keep_state("borrowing", member, counters=counters(member))
    member.start()
    settled(cluster)
    member.bowout("hook started").expect(0)
    tour.run("drain --force", member, "drain", "--force").expect(0)
    tour.keep_slot("drain that was jumped")
    tour.keep_state("forced", member)
    for each in member, other:
        each.bowout("resume").expect(0)


def _stop_without_quorum(tour, cluster):
    """The entry that the cluster could not take stays in the local state."""
    member = cluster["n1"]
    for other in cluster.others(member):
        other.kill()
    member.bowout("hook stop", "--wait=1s", "--timeout=2s", "--reason", REASON).expect(0)
    tour.keep_state("unwritten turn", member)


def of_records(backend, recording=False):
    """The history, who is protected, freezes, the site's steps, and stops that wait."""
    with same_cluster(backend) as cluster:
        tour, member = RecordTour(cluster), cluster["n1"]
        tour.run("history of nothing", member, "history")
        for each in member, cluster["n2"]:
            each.bowout("hook started").expect(0)
        if backend != "consul":  # there it depends on the version
            _handover(tour, cluster)
        for part in (_freeze, _site_steps, _proceed, _borrow):
            part(tour, cluster)
        tour.seen["shown"]["turns"] = tour.run("history", member, "history").json["turns"]
        tour.keep_keys("-history")
        if recording:
            _stop_without_quorum(tour, cluster)
    return tour.seen


def of_join():
    tour = Tour()
    with same_cluster("etcd", 1) as cluster:
        member = cluster.new_member()
        member.config.update({"initial-cluster": None, "initial-cluster-state": None})
        tour.run("join", member, "join", cluster[0].url, "--env-file=/run/etcd.env", "--",
                 *member.command()).expect(0)
        tour.keep_state("joined", member)
    return tour.seen


def of_several_servers():
    tour = Tour()
    with (Network(), new_cluster("etcd", 1) as etcd,
          new_cluster("consul", 1, hosts=etcd.hosts) as consul):
        host = etcd[0].host
        tour.run("an unknown option", host, "drain", "--no-such-option")
        settled(etcd.start())
        settled(consul.start())
        for command in ("status", "check", "drain", "resume", "stop"):
            tour.run(command, host, command)
        tour.run("drain of one", host, "drain", "--server=etcd")
        tour.run("drain that one refuses", host, "drain", "--expect-voters=3")
    return tour.seen


def take(name, recording=False):
    if name in RECORD_TOURS:
        return of_records(name.removesuffix("-records"), recording)
    others = {"join": of_join, "several": of_several_servers}
    return others[name]() if name in others else of_backend(name, recording)
