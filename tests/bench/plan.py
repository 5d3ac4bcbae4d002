"""What runs together in a whole run. Stages follow each other. The lanes of a stage run side by
side, and the scenarios of a lane one after another."""

STAGES = [
    # Milliseconds of processor time, and whatever is heavy: alone.
    [["drain", "drain-secured", "drain-frozen", "drain-consul", "drain-nomad", "scale-members",
      "scale-history", "scale-catalogue", "snapshot", "turn", "group-etcd", "group-consul",
      "group-nomad"]],
    # Gaps in writes: a light lane for each core, and two that only sleep.
    [["gap-consul", "gap-nomad", "gap-consul-old"],
     ["gap-frozen", "gap-leave", "gap-healthy", "roll"],
     ["wait"],
     ["idle"]],
    # Failed requests, beside rolls whose members are down most of the time.
    [["clients-kubernetes"],
     ["clients-consul", "clients-nomad"],
     ["length-etcd", "length-consul", "length-nomad", "drain-loopback"],
     ["length-etcd-secured", "length-consul-secured", "length-nomad-secured",
      "length-vault-secured"]],
    # Machines that boot. The last counts every pause of over 50 ms.
    [["patroni"], ["vault-reboot"]],
    [["reboot"]],
]
