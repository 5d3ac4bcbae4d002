"""evict and join."""
import json
import os
import signal
import time

import pytest

from lab import CLOSE, ETCD_KINDS, HANG, Proxy, Reply, Writers, holds_for, wait_for
from lab.etcd_settings import AT_ONCE
from lab.outcomes import holder, unchanged


def urls(members):
    return ",".join(m.url for m in members)


def newcomer(cluster, name=None):
    """A member whose own settings would found a cluster of one."""
    member = cluster.new_member(name)
    member.config["initial-cluster"] = f"{member.name}={member.peer_url}"
    return member


def wait_voter(member):
    cluster = member.cluster

    def promoted():
        assert member.alive(), f"{member} has exited"
        return member.joined() and not member.status().get("isLearner")
    wait_for(promoted, f"{member} to be promoted")
    wait_for(lambda: member.name in cluster.voters(), f"{member} to vote")


def join(member, *options):
    running = member.start_under_bowout("--join", urls(member.cluster.up()), *options)
    running.wait_log("promoted")
    wait_voter(member)
    return running


def try_join(member, *options, through=None):
    """For a `run --join` that is expected to end without starting etcd."""
    return member.bowout("run", "--join", through or urls(member.cluster.others(member)), *options,
                         "--", *member.command())


@pytest.mark.slow
def test_dead_member_is_replaced_and_then_all_three_with_no_election(make_cluster):
    cluster = make_cluster("etcd")
    term, dead = cluster.term(), cluster.followers()[0]
    with Writers(cluster) as writers:
        dead.wipe()
        cluster.leader().bowout("evict", dead.name).expect(0)
        writers.members.append(newcomer(cluster))
        join(writers.members[-1])
        hand_overs = 0
        for old in cluster.up():
            writers.members.append(newcomer(cluster))
            join(writers.members[-1])
            result = old.bowout("leave", "--json").expect(0).json
            hand_overs += result["handoff"] == "done"
            old.wait_exit()
            writers.wait_progress()
    assert cluster.voters() == ["n5", "n6", "n7"]
    assert not writers.lost() and holder(cluster) is None
    assert cluster.term() == term + hand_overs


def test_evict_refuses_what_is_unsafe_and_can_be_repeated(make_cluster):
    cluster = make_cluster("etcd", 5, config=AT_ONCE)
    live, (drained, frozen, up, _) = cluster.leader(), cluster.followers()
    frozen_id = frozen.id
    with unchanged(cluster):
        live.bowout("evict", up.name).expect(3, "answers", "leave")
        live.bowout("evict", up.name, "--force").expect(3)
        live.bowout("evict", "n").expect(2, "no member")
        live.bowout("evict", up.id[:8]).expect(2, "no member")
        live.bowout("evict").expect(2, "--dead")
        live.bowout("evict", "--dead").expect(0, "no member is down")
    drained.bowout("drain").expect(0)
    drained.kill()
    with unchanged(cluster):
        live.bowout("evict", "--dead").expect(3, "restarting", f"evict {drained.name}")
        live.bowout("evict", drained.name, "--min-voters", "5").expect(3, "min-voters")
        live.bowout("evict", drained.name, "--dry-run").expect(0, "would evict")
    frozen.freeze()
    live.bowout("evict", "--dead").expect(0, f"leaving {drained.name}")
    assert set(cluster.voters()) == {m.name for m in cluster.others(frozen)}
    assert live.bowout("evict", drained.name, "--json").expect(0).json["changed"]
    assert len(cluster.voters()) == 3 and holder(cluster) is None
    for name in (drained.name, frozen_id):
        assert not live.bowout("evict", name, "--json").expect(0, "already").json["changed"]


def test_evict_frees_nothing_on_the_word_of_a_stale_copy_of_the_slot(make_cluster):
    cluster = make_cluster("etcd", config=AT_ONCE)
    live, (dead, other) = cluster.leader(), cluster.followers()
    dead.bowout("drain").expect(0)
    dead.kill()
    taken_over = {**cluster.slot(), "holder": {"id": other.id, "name": other.name, "voter": True}}

    def take_over_and_lose_the_leader(request):
        """Once the member is out, only serializable reads, whose last field is true, are served."""
        if ".KV/" in request.path and dead.name not in cluster.voters():
            cluster.write_slot(taken_over)
            if request.path.endswith("Range") and not request.body.endswith(b"\x38\x01"):
                return Reply.grpc(code=14, text="etcdserver: request timed out")
        return None

    with Proxy(live, take_over_and_lose_the_leader) as proxy:
        result = live.bowout("evict", dead.name, endpoint=proxy.url)
    assert holder(cluster) == (other.name, "drain")
    result.expect(1, "slot may still be held")


def test_evict_waits_for_the_successor_of_a_dead_leader_and_refuses_without_quorum(make_cluster):
    cluster = make_cluster("etcd", config=AT_ONCE)
    leader, (live, last) = cluster.leader(), cluster.followers()
    leader.kill()
    live.bowout("evict", leader.name).expect(0)
    assert leader.name not in cluster.voters()
    last.kill()
    live.bowout("evict", last.name, "--min-voters", "1").expect(3, "no leader")


@pytest.mark.parametrize("by", ["join", "etcdctl"])
def test_roll_goes_on_after_the_slots_holder_is_destroyed_and_replaced(make_cluster, by):
    cluster = make_cluster("etcd", config=AT_ONCE)
    lost, waiting = cluster.followers()
    old_id = lost.id
    lost.bowout("drain").expect(0)
    lost.wipe()
    guard = waiting.start_bowout("guard", "--", "true")
    guard.wait_log("waiting")
    if by == "etcdctl":
        cluster.remove_member(lost)
        holds_for(guard.alive, 1, "the roll waits for the replacement")
        cluster.add_member()
    else:
        join(lost)
        assert lost.id != old_id
    guard.wait().expect(0)
    assert holder(cluster) is None and len(cluster.voters()) == 3


def test_a_join_that_evicts_its_predecessor_keeps_the_intended_size(make_cluster):
    cluster = make_cluster("etcd", config=AT_ONCE)
    live, member = cluster.leader(), cluster.followers()[0]
    live.bowout("resume").expect(0)
    member.wipe()
    env_file = member.dir / "etcd.env"
    env_file.write_text("".join(f"{name}={value}\n" for name, value in variables(member).items()))
    member.bowout("join", "--join", live.url, "--env-file", env_file).expect(0, "evicted")
    assert len(cluster.voters()) == 2
    assert json.loads(cluster.get(f"{cluster.slot_key}-members"))["voters"] == 3


def test_data_decides_what_a_start_does(make_cluster):
    cluster = make_cluster(ETCD_KINDS[0], config=AT_ONCE)
    member = newcomer(cluster)
    running = join(member)
    first_id = member.id

    # Its own data: it just starts, whether or not the cluster answers.
    for through in (urls(cluster.others(member)), cluster.dead_url()):
        running.signal(signal.SIGTERM)
        running.wait().expect(0)
        running = member.start_under_bowout("--join", through)
        running.wait_log("freed the slot")
        assert member.id == first_id

    # A removed member's: it explains, and moves the data aside only when told to.
    member.bowout("leave").expect(0)
    running.wait()
    files = {p.relative_to(member.data_dir / "member"): p.stat().st_size
             for p in member.data_dir.rglob("*") if p.is_file()}
    with unchanged(cluster):
        try_join(member).expect(3, "was removed", "--archive-data")
    join(member, "--archive-data")
    assert member.id != first_id
    archive, = member.data_dir.glob("member.archived-*")
    assert {p.relative_to(archive): p.stat().st_size
            for p in archive.rglob("*") if p.is_file()} == files


def test_join_never_founds_a_cluster_nor_takes_a_live_members_place(shared_cluster, make_cluster):
    cluster, alone = shared_cluster("etcd"), make_cluster("etcd", 1, start=False)[0]
    alone.config["name"] = "new"
    alone.config["initial-cluster"] = f"new={alone.peer_url}"
    through = urls(cluster)
    with unchanged(cluster):
        try_join(alone, "--timeout", "500ms", through=cluster.dead_url()).expect(4, "no data")
        alone.config["name"] = "n2"
        try_join(alone, through=through).expect(3, "named n2 too")
        alone.config.update({"name": "new", "initial-advertise-peer-urls": cluster[1].peer_url})
        try_join(alone, through=through).expect(3, "n2 is not down")
        alone.config["initial-advertise-peer-urls"] = None
        try_join(alone, through=through).expect(2, "initial-advertise-peer-urls")
        assert not alone.data_dir.exists()

        del alone.config["initial-advertise-peer-urls"]
        wait_for(alone.start().joined, "a cluster of one")
        third = make_cluster("etcd", 1, start=False)[0]
        try_join(third, through=f"{cluster[0].url},{alone.url}").expect(3, "split")
        with Proxy(alone, lambda _: time.sleep(0.15)) as slow:
            try_join(third, through=f"{cluster[0].url},{slow.url}").expect(3, "split")
        with Proxy(alone, lambda _: HANG) as silent:
            try_join(third, through=f"{cluster[0].url},{silent.url}").expect(3, "named n1 too")
        alone.kill()
        try_join(alone, "--archive-data", through=through).expect(3, "another cluster")
        assert [p.name for p in alone.data_dir.iterdir()] == ["member"]


def test_join_finishes_the_job_after_a_crash_at_each_step(make_cluster):
    cluster = make_cluster("etcd", config=AT_ONCE)
    member, leader = newcomer(cluster), cluster.leader()

    def crash_at(method, forward):
        reached = []

        def handler(request):
            if not request.path.endswith(method) and not reached:
                return None
            if forward and not reached:
                request.forward()
            reached.append(request)
            return HANG

        with Proxy(leader, handler) as proxy:
            running = member.start_under_bowout("--join", proxy.url)
            wait_for(lambda: reached, method)
            running.kill()

    crash_at("/MemberAdd", forward=True)
    added, = [peer.id for peer in cluster.members() if not peer.voter]
    assert not member.data_dir.exists()

    # Started with its data written, but not promoted, and with the local state lost.
    env_file = member.dir / "env"
    member.bowout("join", urls([leader]), "--env-file", env_file, "--",
                  *unit_command(member)).expect(0, "added before")
    start_unit(member, env_file)
    wait_for(member.joined, "the learner to start")
    member.kill()
    member.host.forget()

    member.env = {}
    join(member)
    assert member.id == added and len(cluster.members()) == 4


def test_addition_whose_reply_is_lost_adds_one_learner(make_cluster):
    cluster = make_cluster("etcd", 1, config=AT_ONCE)

    def lose_the_reply(request):
        return request.forward() and CLOSE if request.path.endswith("/MemberAdd") else None

    member = newcomer(cluster)
    with Proxy(cluster[0], lose_the_reply) as proxy:
        member.start_under_bowout("--join", proxy.url).wait_log("promoted")
    wait_voter(member)
    assert len(cluster.members()) == 2


def variables(member):
    return {"ETCD_" + name.upper().replace("-", "_"): str(value)
            for name, value in member.settings().items()}


def unit_command(member):
    return [word for word in member.command() if not word.startswith("--initial-cluster")]


def start_unit(member, env_file, command=None):
    lines = [line.split("=", 1) for line in env_file.read_text().splitlines() if "=" in line]
    member.env = {name: value.strip('"') for name, value in lines}
    member.start(command or unit_command(member))


def test_env_file_of_a_unit_keeps_its_other_lines_and_resume_promotes(make_cluster):
    cluster = make_cluster("etcd", 1, config=AT_ONCE)
    member = newcomer(cluster)
    env_file = member.dir / "etcd.env"
    text = "# ours\n" + "".join(f"{name}={value}\n" for name, value in variables(member).items())
    env_file.write_text(text)
    env_file.chmod(0o640)
    owner = member.host.account("nobody")
    os.chown(env_file, *owner)
    command = ["join", "--join", cluster[0].url, "--env-file", env_file, "--json"]

    member.bowout(*command, "--dry-run").expect(0)
    member.bowout(*command, "--env-file", member.dir / "no" / "folder",
                  "--server-config", env_file).expect(1)
    assert env_file.read_text() == text and len(cluster.members()) == 1

    assert member.bowout(*command).expect(0).json["changed"]
    assert not member.bowout(*command).expect(0).json["changed"]
    assert set(text.splitlines()) - set(env_file.read_text().splitlines()) == {
        f"ETCD_INITIAL_CLUSTER=n2={member.peer_url}", "ETCD_INITIAL_CLUSTER_STATE=new"}
    after = env_file.stat()
    assert (after.st_mode & 0o777, after.st_uid, after.st_gid) == (0o640, *owner)
    start_unit(member, env_file, [cluster.program])
    wait_for(member.joined, "the learner to start")
    assert cluster.voters() == ["n1"]
    # A resume may promote it at any moment, and n1 alone would then be no quorum.
    member.bowout("stop").expect(3, "promoted")
    member.bowout("resume").expect(0, "promoted")
    assert cluster.voters() == ["n1", "n2"]


@pytest.mark.parametrize("form", ["variables", "file"])
def test_member_that_is_configured_without_flags_joins_a_secured_cluster(make_cluster, form):
    cluster = make_cluster("etcd", 1, config=AT_ONCE, tls=True, auth=True)
    member = newcomer(cluster)
    env, arguments = variables(member), []
    if form == "file":
        settings = member.settings()
        security = {key: settings.pop(key) for key in ("cert-file", "key-file", "trusted-ca-file")}
        del settings["client-cert-auth"], settings["strict-reconfig-check"]
        settings["client-transport-security"] = security
        path = member.dir / "etcd.yml"
        path.write_text("".join(f"{k}: {json.dumps(v)}\n" for k, v in settings.items()))
        env, arguments = {}, ["--config-file", path]
    running = member.start_bowout("run", "--join", cluster[0].url, "--", cluster.program,
                                  *arguments, env=env)
    member.process = running.process
    running.wait_log("promoted")
    assert cluster.voters() == ["n1", "n2"]
