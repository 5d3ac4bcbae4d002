"""A member counts only if it agrees with the others, and status, check and drain agree on that."""
import shutil

import pytest

from lab import ETCD_KINDS, Proxy, ServerError, Writers, wait_for


def expect_no_from_all(member, phrase):
    """Return drain's report."""
    status = member.bowout("status", "--json").json
    assert not status["safe_to_stop"] and phrase in status["why"]
    findings = {f["name"]: f for f in member.bowout("check", "--json").expect(1).json["checks"]}
    assert findings["quorum"]["level"] == "fail" and phrase in findings["quorum"]["detail"]
    assert not any("advertise" in (f["fix"] or "") for f in findings.values())
    rehearsed = member.bowout("drain", "--dry-run", "--json").expect(3, phrase).json
    refused = member.bowout("drain", "--json").expect(3, phrase).json
    assert (rehearsed["code"], rehearsed["fix"]) == (refused["code"], refused["fix"])
    return refused


def unhealthy(member):
    return {m["name"]: m["why"] for m in member.bowout("status", "--json").json["members"]
            if not m["healthy"]}


def lose_writes(cluster, member, count):
    """As in etcd issue 13766: its store claims an index whose entries it never applied."""
    member.terminate()
    for number in range(count):
        cluster.put("lost", str(number))
    index = int(cluster.leader().status()["raftIndex"])
    path, key = member.data_dir / "member/snap/db", b"consistent_index"
    first, *rest = path.read_bytes().split(key)
    path.write_bytes(key.join([first, *(index.to_bytes(8, "big") + part[8:] for part in rest)]))
    member.start()
    cluster.wait_healthy()


@pytest.mark.parametrize("kind", ETCD_KINDS)
def test_member_that_has_lost_a_write_is_named_and_never_counted(make_cluster, kind):
    cluster = make_cluster(kind)
    odd = cluster.followers()[0]
    lose_writes(cluster, odd, 1)
    good = cluster.others(odd)[0]
    cluster.make_leader(good)
    assert list(unhealthy(good)) == list(unhealthy(odd)) == [odd.name]
    assert f"bowout evict {odd.name}" in expect_no_from_all(good, "diverged")["fix"]
    good.bowout("drain", "--to", odd.name).expect(3, "diverged")
    assert cluster.leader() is good
    odd.bowout("resume", "--wait", "1s").expect(1, "diverged")
    odd.terminate()
    good.bowout("evict", odd.name).expect(0)


def test_members_under_load_are_never_taken_to_disagree(shared_cluster):
    cluster = shared_cluster("etcd")
    with Writers(cluster, count=4, pause=0):
        for member in [*cluster] * 5:
            assert not any("diverged" in why for why in unhealthy(member).values())


def test_etcd_member_that_lists_other_members_is_not_counted(make_cluster):
    """No etcd can be brought to that on purpose, so a proxy changes an id in its list."""
    def change_list(request):
        reply = request.forward()
        if request.path.endswith("/MemberList"):
            reply.body = reply.body.replace(wire_id, bytes([wire_id[0] ^ 1]) + wire_id[1:])
        return reply

    cluster = make_cluster("etcd", start=False)
    good, odd, third = cluster
    with Proxy(odd) as proxy:
        odd.config["advertise-client-urls"] = proxy.url
        cluster.start()
        assert unhealthy(good) == {}
        number = int(third.id, 16)
        wire_id = bytes(number >> shift & 0x7f | 0x80 for shift in range(0, 42, 7))
        proxy.handler = change_list
        assert unhealthy(good) == {odd.name: "lists other members"}
        good.bowout("drain").expect(3, "lists other members")


@pytest.mark.parametrize("kind", ETCD_KINDS)
def test_the_fix_for_a_corrupt_alarm_works(make_cluster, kind):
    cluster = make_cluster(kind)
    leader, odd = cluster.leader(), cluster.followers()[0]
    leader.call("maintenance/alarm",
                {"action": "ACTIVATE", "alarm": "CORRUPT", "memberID": str(int(odd.id, 16))})
    fix = expect_no_from_all(leader, f"CORRUPT alarm on {odd.name}")["fix"]
    assert odd.bowout("leave", "--json").expect(3).json["fix"] == fix
    assert "`bowout stop --force`" in fix and f"`bowout evict {odd.name}`" in fix
    odd.bowout("stop", "--force").expect(0)
    leader.bowout("evict", odd.name).expect(0)
    leader.bowout("drain").expect(3, "etcdctl alarm disarm")
    leader.etcdctl("alarm", "disarm")
    leader.put("after", "yes")
    assert odd.name not in cluster.voters()


def test_nobody_calls_a_stop_safe_while_the_store_is_full(make_cluster):
    cluster = make_cluster("etcd", config={"quota-backend-bytes": 300000})
    leader = cluster.leader()
    with pytest.raises(ServerError, match="space exceeded"):
        for _ in range(1000):
            leader.put("filler", "x" * 30000)
    wait_for(lambda: leader.status().get("errors"), "the alarm")
    assert expect_no_from_all(leader, "NOSPACE")["code"] == "no-space"


def test_consul_that_came_back_bootstrapped_is_named_and_never_counted(make_cluster):
    cluster = make_cluster("consul")
    leader, odd = cluster.leader(), cluster.followers()[0]
    odd.bowout("drain").expect(0)
    odd.terminate()
    shutil.rmtree(odd.data_dir / "raft")
    odd.config = {"bootstrap": True, "bootstrap_expect": None,
                  "performance": {"raft_multiplier": 10}}
    odd.start()
    wait_for(lambda: odd.leader_name() == leader.name, "it to follow the leader")
    assert len(odd.api("GET", "/v1/status/peers")) == 1
    wait_for(lambda: unhealthy(leader) == {odd.name: "takes itself for the only server"},
             "it to be named")
    odd.bowout("resume", "--wait", "3s").expect(1, "takes itself for the only server")
    assert cluster.slot()["holder"]["name"] == odd.name
    cluster.clear_slot()
    assert f"replace {odd.name}" in expect_no_from_all(leader, "the only server")["fix"]
