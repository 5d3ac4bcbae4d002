"""Throw-away clusters of real servers, and the means to run bowout against them.

docs/internals/testing.md has a tour.
"""
from .cluster import Cluster, Member, ServerError
from .consul import ConsulCluster
from .etcd import EtcdCluster
from .host import Host, Network
from .kinds import ETCD_KINDS, KINDS, new_cluster
from .load import DownMonitor, Writers
from .nomad import NomadCluster
from .pki import CA
from .product import BOWOUT, Result, Running, bowout, product_env
from .programs import ROOT, Missing, need_program, server_program, server_version
from .proxy import CLOSE, HANG, Proxy, Reply
from .waiting import holds_for, in_parallel, wait_for

__all__ = [
    "BOWOUT", "CA", "CLOSE", "Cluster", "ConsulCluster", "DownMonitor", "ETCD_KINDS", "EtcdCluster",
    "HANG", "Host", "KINDS", "Member", "Missing", "Network", "NomadCluster", "Proxy", "ROOT",
    "Reply", "Result", "Running", "ServerError", "Writers", "bowout", "holds_for", "in_parallel",
    "need_program", "new_cluster", "product_env", "server_program", "server_version", "wait_for",
]
