"""Groups, on every store: hosts that have no server, and name a cluster with --endpoint."""
import json
import shutil
import signal

import pytest

from lab import Host, holds_for, wait_for
from lab.daemon import Api, ended_in_order  # noqa: F401
from lab.outcomes import findings, holder, unchanged

pytestmark = pytest.mark.slow
STORES = ["etcd", "consul", "nomad"]
# It logs its start and its end. The first waits for a second, and each takes long enough for a
# third to show.
NOTED = ('echo "+$(uname -n)" >>"$0"; until [ "$(grep -c + "$0")" -ge 2 ]; do sleep 0.1; done; '
         'sleep 0.4; echo "-$(uname -n)" >>"$0"')


class Worker:
    def __init__(self, host, cluster, group="web"):
        self.host, self.name, self.cluster = host, host.name, cluster
        self.options = ["--group", group, "--backend", cluster.backend,
                        "--endpoint", cluster[0].url]

    def start(self, command, *args):
        return self.host.start_bowout(command, *self.options, *args)

    def __call__(self, command, *args):
        return self.start(command, *args).wait()

    def group(self):
        return self("status", "--json").expect(0).json["group"]

    def owners(self):
        return [owner["name"] for owner in self.group()["owners"]]


@pytest.fixture(scope="module")
def hosts(network):
    made = [Host() for _ in range(6)]
    yield made
    for host in made:
        host.close()


@pytest.fixture
def workers_of(shared_cluster, hosts):
    def make(kind="etcd", size=1):
        cluster = shared_cluster(kind, size)
        for key in cluster.keys(cluster.slot_key.removesuffix("slot") + "groups"):
            cluster.ask(lambda member: member.delete(key))
        for host in hosts:
            host.forget()
        return [Worker(host, cluster) for host in hosts]
    return make


def most_at_once(log):
    inside = most = 0
    for line in log.read_text().split():
        inside += 1 if line[0] == "+" else -1
        most = max(most, inside)
    return most


@pytest.mark.parametrize("kind", STORES)
def test_guards_that_start_together_go_two_at_a_time_and_all_are_in_the_history(
        workers_of, kind, tmp_path):
    workers, log = workers_of(kind), tmp_path / "log"
    with unchanged(workers[0].cluster):
        guards = [w.start("guard", "--concurrency", 2, "--", "sh", "-c", NOTED, log)
                  for w in workers]
        for guard in guards:
            guard.wait().expect(0, "took its place in the group", "back in service")
    assert most_at_once(log) == 2 and len(log.read_text().split()) == 2 * len(workers)
    turns = workers[0]("history", "--json").expect(0).json["turns"]
    assert sorted((t["member"], t["result"]) for t in turns) == sorted(
        (w.name, "ok") for w in workers)
    assert workers[0].group() == {"name": "web", "concurrency": 1, "owners": [], "waiting": 0}
    assert not workers[0].cluster[0].bowout("history", "--json").expect(0).json["turns"]


@pytest.mark.parametrize("kind", STORES)
def test_waiters_go_in_the_order_in_which_they_came(workers_of, kind, tmp_path):
    first, *others = workers_of(kind)
    first("drain").expect(0)
    guards = []
    for count, worker in enumerate(others, 1):
        guards.append(worker.start("guard", "--", "sh", "-c", 'uname -n >>"$0"', tmp_path / "log"))
        wait_for(lambda: first.group()["waiting"] == count, f"{count} to wait")
    roll = first("status", "--json").json["roll"]
    assert (roll["done"], roll["total"], roll["next"]) == (0, 6, [w.name for w in others])
    follower = first.start("wait")
    first("resume").expect(0)
    follower.wait().expect(0, "no member owns or awaits a turn")
    assert [guard.wait().code for guard in guards] == [0] * 5
    assert (tmp_path / "log").read_text().split() == [w.name for w in others]


@pytest.mark.parametrize("kind", STORES)
def test_the_first_waiter_is_woken_by_its_watch(workers_of, kind):
    a, b, *_ = workers_of(kind)
    a("drain").expect(0)
    drain = b.start("drain", "--wait=60s", "-v")
    wait_for(lambda: a.group()["waiting"] == 1, "the drain to queue")
    holds_for(lambda: a.owners() == [a.name], 1, "the first to keep its place")
    # Its next look may see a change before the watch does, so the owner keeps renewing.
    wait_for(lambda: a("drain").expect(0) and "the slot may have changed" in drain.err,
             "a change to wake it")
    a("resume").expect(0)
    drain.wait().expect(0)


def test_the_lowest_concurrency_holds_whoever_has_it(workers_of):
    a, b, c, *_ = workers_of()
    a("drain", "--concurrency", 1).expect(0)
    b("drain", "--concurrency", 3).expect(3, f"{a.name} has a turn", "1 at a time")
    a("resume").expect(0)
    a("drain", "--concurrency", 3).expect(0)
    waiter = b.start("drain", "--concurrency", 1, "--wait", "1m")
    wait_for(lambda: a.group()["waiting"] == 1, "a waiter")
    c("drain", "--concurrency", 3).expect(3, "1 at a time")
    waiter.signal(signal.SIGINT)
    assert waiter.wait().code != 0 and a.group()["waiting"] == 0
    c("drain", "--concurrency", 3).expect(0)
    assert a.owners() == [a.name, c.name]


def test_hosts_that_never_return_keep_their_places_until_each_is_unlocked(workers_of):
    a, b, c, *_ = workers_of()
    for worker in a, b:
        worker("guard", "--concurrency", 2, "--timeout", "2s", "--", "false").expect(1)
    waiter = c.start("drain", "--concurrency", 2, "--wait", "1m")
    waiter.wait_log("waiting")
    c("status").expect(0, a.name, b.name, "halted", "false failed with status 1")
    c("wait").expect(3, "halted", a.name, b.name)
    c("unlock").expect(2, "say whose place", a.name, b.name)
    assert c("unlock", "nobody").expect(1, "nobody has no turn") and waiter.alive()
    c("unlock", b.name).expect(0, f"which {b.name} held")
    waiter.wait().expect(0)
    assert c.owners() == [a.name, c.name]
    assert "unlock" in [turn["kind"] for turn in c("history", "--json").json["turns"]]


def test_a_waiter_that_was_killed_is_passed_over(workers_of):
    a, b, c, *_ = workers_of()
    a("drain").expect(0)
    dead = b.start("drain", "--wait", "1m")
    wait_for(lambda: a.group()["waiting"] == 1, "a waiter")
    dead.kill()
    a("resume").expect(0)
    c("drain", "--wait", "1m").expect(0, "ahead in the queue")
    assert c.group()["waiting"] == 0


def test_a_freeze_is_the_groups_own(workers_of):
    a, b, c, *_ = workers_of(size=3)
    voter = a.cluster[1]
    a("drain", "--concurrency", 2).expect(0)
    b("freeze", "--reason", "sales weekend").expect(0)
    c("drain", "--concurrency", 2).expect(3, "sales weekend")
    Worker(c.host, c.cluster, "db")("guard", "--", "true").expect(0)
    voter.bowout("guard", "--", "true").expect(0)
    b("drain", "--concurrency", 2, "--ignore-freeze").expect(0)
    c("drain", "--concurrency", 2, "--ignore-freeze").expect(3, "2 at a time")
    for worker in a, b:
        worker("resume").expect(0)
    assert c("status", "--json").json["freeze"]["reason"] == "sales weekend"
    c("thaw").expect(0, "ended the freeze")
    c("drain").expect(0)


def test_a_stop_event_waits_for_a_freeze_of_an_idle_group(workers_of):
    a, b, *_ = workers_of()
    a("freeze", "--reason", "sales weekend").expect(0)
    program = b.host.spawn(["sleep", "600"])
    hook = b.start("hook", "stop", "--pid", program.own_pid, "--hold", "forever", "--wait", "1s")
    hook.wait_log("is held")
    assert program.poll() is None
    a("thaw").expect(0)
    hook.wait().expect(0, "took its place in the group")
    assert program.wait(10) == -signal.SIGTERM


@pytest.mark.parametrize("when", ["before", "during"])
def test_a_clone_is_named_and_shares_no_turn(workers_of, when):
    original, clone, *_ = workers_of()
    original("guard", "--", "true").expect(0)
    if when == "during":
        original("drain", "--concurrency", 2).expect(0)
    shutil.copytree(original.host.state_dir, clone.host.state_dir)
    clone.host.sh(f"echo {original.name} >/proc/sys/kernel/hostname")
    try:
        original("drain", "--concurrency", 2).expect(0)
        named = f"{original.name} at {original.host.address}"
        clone("drain", "--concurrency", 2).expect(3, named, "same identity")
        assert named in findings(clone("check", "--json").expect(1), "slot", "fail")[0]["detail"]
        clone("resume").expect(3 if when == "during" else 0)
        assert original.owners() == [original.name]
        original("resume").expect(0, "freed its place")
        clone("drain").expect(0)
    finally:
        clone.host.sh(f"echo {clone.name} >/proc/sys/kernel/hostname")


def test_a_step_that_refuses_gives_the_place_back_and_one_that_fails_later_keeps_it(workers_of):
    a, b, *_ = workers_of()
    a("drain", "--before-stop", "/bin/false").expect(3, "--before-stop")
    assert not b.owners()
    a("drain").expect(0)
    a("resume", "--after-start", "/bin/false", "--wait", "1s").expect(1, "has not ended")
    assert b.owners() == [a.name]
    a("resume", "--after-start", "/bin/true", "--settle", "1s").expect(0, "has settled")
    assert not b.owners()


def test_a_voter_takes_one_turn_for_both_and_runs_its_steps_once_as_leader(workers_of, tmp_path):
    worker, *_ = workers_of(size=3)
    cluster = worker.cluster
    leader, follower = cluster.leader(), cluster.followers()[0]
    worker("drain").expect(0)
    drain = leader.start_bowout("drain", "--group", "web", "--wait", "1m", "--before-stop",
                                f"/bin/sh -c 'echo ran >>{tmp_path}/log'")
    wait_for(lambda: worker.group()["waiting"] == 1, "the leader to wait")
    follower.bowout("guard", "--", "true").expect(0)  # it waits without the slot
    assert cluster.leader() is leader and not (tmp_path / "log").exists()
    worker("resume").expect(0)
    log = drain.wait().expect(0).err
    assert log.index("--before-stop (/bin/sh) succeeded") < log.index("handed leadership")
    assert (tmp_path / "log").read_text() == "ran\n"
    assert holder(cluster) == (leader.name, "drain") and worker.owners() == [leader.name]
    leader.bowout("resume", "--group", "web").expect(0)
    assert holder(cluster) is None and not worker.owners()


def test_a_voters_stop_event_and_its_resume_cover_its_group(workers_of):
    worker, *_ = workers_of(size=3)
    voter = worker.cluster.followers()[-1]
    voter.configure(group="web")
    worker("drain").expect(0)
    hook = voter.start_bowout("hook stop", "--hold", "forever", env={"MAINPID": voter.pid})
    wait_for(lambda: worker.group()["waiting"] == 1, "the stop to wait")
    assert voter.alive() and holder(worker.cluster) is None
    worker("resume").expect(0)
    hook.wait().expect(0, "quorum holds")
    assert not voter.alive() and worker.owners() == [voter.name]
    voter.start().bowout("hook started", env={"MAINPID": voter.pid}).expect(0)
    assert holder(worker.cluster) is None and not worker.owners()


def test_a_stop_event_waits_for_a_store_that_is_gone_unless_it_has_its_place(workers_of):
    a, b, *_ = workers_of()
    a("drain").expect(0)
    programs = [worker.host.spawn(["sleep", "600"]) for worker in (a, b)]
    a.cluster[0].kill()
    hooks = [worker.start("hook", "stop", "--pid", program.own_pid, "--hold", "forever", "--wait",
                          "1s", "--timeout", "1s") for worker, program in zip((a, b), programs)]
    hooks[0].wait().expect(0, "has its turn already")
    hooks[1].wait_log("is held")
    holds_for(lambda: programs[1].poll() is None, 2, "the second host's program to run")
    assert programs[0].poll() == -signal.SIGTERM
    hooks[1].kill()
    programs[1].kill()


@pytest.mark.usefixtures("ended_in_order")
def test_fleetlock_clients_take_turns_in_the_group_that_they_name(workers_of):
    a, b, *_ = workers_of()

    def client(worker):
        api = Api(worker.start("daemon", "--fleetlock", "--listen", "127.0.0.1:0"))
        api.wait_activity("idle")
        return lambda path, group: api.request(
            "POST", f"/v1/{path}", {"client_params": {"id": worker.name, "group": group}},
            {"fleet-lock-protocol": "true"})
    first, second = client(a), client(b)
    first("pre-reboot", "rack.1").expect(200)
    second("pre-reboot", "rack.1").expect(409, a.name)
    second("steady-state", "rack.1").expect(200)
    second("pre-reboot", "default").expect(200)
    assert Worker(a.host, a.cluster, "rack.1").owners() == [a.name] and a.owners() == [b.name]
    assert second("pre-reboot", "../slot").expect(400, "no name for a group")
    first("steady-state", "rack.1").expect(200)
    second("pre-reboot", "rack.1").expect(200)


@pytest.mark.parametrize("name",
                         ["../slot", "a/b", "a b", ".", "-a", "a?cas=0", "a~b", "é", "a" * 33])
def test_a_name_that_could_reach_another_key_is_refused(hosts, name):
    hosts[0].bowout("drain", f"--group={name}", "--endpoint", "http://127.0.0.1:2379").expect(
        2, "--group", "name")


def test_other_bad_options_are_refused(workers_of):
    worker, *_ = workers_of()
    worker("drain", "--concurrency", 21).expect(2, "from 1 to 20")
    worker("drain", "--cluster").expect(2, "takes no --group")
    worker.cluster[0].bowout("guard", "--concurrency", 2, "--", "true").expect(2, "needs --group")
    worker.host.bowout("drain", "--group", "web").expect(2, "needs a cluster")
    worker.host.bowout("drain", "--group", "web", "--backend", "none").expect(2, "--backend none")
    Worker(worker.host, worker.cluster, "WEB")("drain").expect(0)
    assert worker.owners() == [worker.name]


def test_damaged_places_count_as_taken_and_a_full_queue_takes_nobody(workers_of):
    a, b, *_ = workers_of("nomad")
    server = a.cluster[0]

    def put(key, value):
        server.api("PUT", f"/v1/var/bowout/groups/web/{key}", {"Items": {"slot": value}})
    put("slot", "{")
    a("drain").expect(3, "unreadable")
    a("unlock").expect(0)
    a("drain").expect(0)
    put("queue", json.dumps({"format": 1, "waiting": [f"{n:08x}a" for n in range(1000)]},
                            separators=(",", ":")))
    assert b("drain", "--wait", "1m", "--json").expect(3, "1000 hosts").json["code"] == "group-full"
