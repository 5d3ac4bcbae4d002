"""A Consul or Nomad server rejects a good token until it has caught up. That is no denial."""
import pytest

from lab import Proxy, Reply, holds_for, wait_for
from lab.outcomes import holder

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("kind", ["consul", "nomad"])
def test_a_server_that_has_yet_to_learn_the_token_is_waited_for(make_cluster, kind):
    """After a start it rejects every token until the leader sends it entries. The leader's pauses
    between tries double, and the one after the tenth second is 10 s long."""
    cluster = make_cluster(kind, auth=True)
    member = cluster.followers()[0]
    member.bowout("drain").expect(0)
    member.kill()
    holds_for(lambda: holder(cluster) == (member.name, "drain"), 12, "its turn to last", every=1)
    member.start()
    wait_for(member.listening, f"{member} to listen")
    waiting = member.start_bowout("wait")
    assert "403" not in member.bowout("resume").expect(0, "back in service").err
    waiting.wait().expect(0)


@pytest.mark.parametrize("kind", ["consul", "nomad"])
def test_a_token_is_blamed_only_on_the_word_of_a_leader(make_cluster, kind):
    cluster = make_cluster(kind, auth=True)
    member = cluster.followers()[0]
    unknown = cluster.secret_file("unknown", "00000000-1111-2222-3333-444444444444")
    member.bowout("drain").expect(0)
    member.kill()
    member.cut()
    member.start()
    wait_for(member.listening, f"{member} to listen")
    resume = member.start_bowout("resume")
    resume.wait_log("does not know the token, and cannot ask a leader")
    member.mend()
    resume.wait().expect(0, "back in service")
    member.bowout("resume", "--token-file", unknown).expect(4, "HTTP 403", str(unknown))


@pytest.mark.parametrize("kind, denial", [("consul", "ACL not found"),
                                          ("nomad", "Permission denied")])
def test_a_token_that_was_made_just_now_is_waited_for(make_cluster, kind, denial):
    """The proxy plays a follower that applies it a moment after the leader."""
    member = make_cluster(kind, auth=True).followers()[0]
    asked = []

    def handle(request):
        if request.path == "/v1/acl/token/self":
            asked.append(request)
        elif len(asked) < 2:
            return Reply(403, denial)
    with Proxy(member, handle) as proxy:
        member.bowout("drain", "--dry-run", endpoint=proxy.url).expect(0)
    assert len(asked) == 2
