"""From the name of a kind of server to its cluster."""
import os

from .consul import ConsulCluster
from .etcd import EtcdCluster
from .nomad import NomadCluster
from .vault import VaultCluster

CLASSES = {"etcd": EtcdCluster, "consul": ConsulCluster, "nomad": NomadCluster,
           "vault": VaultCluster}

# For tests that are written for every backend.
KINDS = list(CLASSES)

# For tests that must hold on every etcd at hand.
ETCD_KINDS = ["etcd"] if os.environ.get("BOWOUT_TEST_ETCD") else ["etcd-3.4", "etcd-3.5"]


def new_cluster(kind, size=3, **options):
    """A cluster, not yet started, of one of KINDS, or of a release such as "etcd-3.4"."""
    return CLASSES[kind.split("-")[0]](kind, size, **options)
