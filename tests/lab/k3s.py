"""A stand-in for k3s: a real etcd with the process name, the title, the working folder and the
configuration file that k3s's source gives it."""
PROGRAM = "/usr/local/bin/k3s"
USUAL_DATA = "/var/lib/rancher/k3s"
TIMERS = {"election-timeout": 5000, "heartbeat-interval": 500}

# etcd gets its file by a descriptor, so that nothing in its environment names it.
SCRIPT = """#!/bin/bash
mkdir -p "{data}/data"
cp -n "{etcd}" "{data}/data/k3s-server"
cd "{data}/server"
export ETCD_CONFIG_FILE=/proc/self/fd/3
exec -a "{title}" "{data}/data/k3s-server" 3<"{config}"
"""


def lay_out(member, write, etcd, data=USUAL_DATA, title=f"{PROGRAM} server", sqlite=False):
    """Put k3s's files on the member's host with write(path, text, mode), and return its script.
    With `sqlite`, etcd's file is elsewhere, so that it only stands for a process that runs."""
    config = f"{data}/server/{'elsewhere' if sqlite else 'db/etcd/config'}"
    member.config["data-dir"] = f"{data}/server/db/etcd"
    member.serve_http_apart()
    member.write_config()
    write(config, member.config_file.read_text(), 0o600)
    return SCRIPT.format(data=data, etcd=etcd, title=title, config=config)
