"""Helpers for the tests of Consul and Nomad."""
import subprocess

from .programs import clean_env
from .waiting import wait_for


def title(member):
    """The name by which the server's own tools, and so bowout, know a member."""
    return member.name + (".global" if member.cluster.backend == "nomad" else "")


def set_autopilot(cluster, **settings):
    path = "/v1/operator/autopilot/configuration"
    cluster.ask(lambda m: m.api("PUT", path, {**m.api("GET", path), **settings}))


def names(cluster):
    """Of all members, voters or not."""
    return [peer.name for peer in cluster.members()]


def forbid_promotion(cluster):
    """Until let_promote(), autopilot takes no follower for healthy. A long stabilization time would
    not do: Consul 1.16 ignores it until the leader has led for that long."""
    set_autopilot(cluster, LastContactThreshold="1ns")


def add_non_voter(cluster):
    """A server that has caught up and that autopilot does not promote until let_promote()."""
    forbid_promotion(cluster)
    member = cluster.add_member()
    wait_non_voter(cluster, member)
    return member


def wait_non_voter(cluster, member):
    wait_for(lambda: member.name in names(cluster) and member.joined(), f"{member} to join")
    assert member.name not in cluster.voters()


def let_promote(cluster, member):
    set_autopilot(cluster, LastContactThreshold="1s")
    wait_for(lambda: member.name in cluster.voters(), f"{member} to be promoted")


def server_tool(member, *args):
    """Run the server's own command line against a member, and return its output."""
    env = {**clean_env(), "CONSUL_HTTP_ADDR": member.url, "NOMAD_ADDR": member.url}
    done = subprocess.run([member.cluster.program, *map(str, args)], env=env, text=True,
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT, timeout=120)
    assert done.returncode == 0, done.stdout
    return done.stdout
