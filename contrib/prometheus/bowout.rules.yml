# Alerts on the metrics of bowout's /metrics or --textfile. Every member reports the state of its
# cluster, so group the notifications by whatever label names a cluster at your site.
groups:
  - name: bowout
    rules:
      - alert: BowoutSlotHeldTooLong
        expr: >-
          (time() - bowout_slot_since_timestamp_seconds > 3600)
          * ignoring (holder, kind) group_right bowout_slot_info
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.holder }} has held the slot ({{ $labels.kind }}) for over an hour"
          description: >-
            No other member can be drained. Run `bowout resume` on the holder, or `bowout unlock`
            if it is gone for good.

      - alert: BowoutSlotUnreadable
        expr: bowout_slot_info{kind="unreadable"} == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: The slot holds a value that bowout cannot read
          description: It counts as held. See `bowout status`, then run `bowout unlock`.

      # With no `for`, which each change of the labels would start afresh. A stop is held only after
      # it has waited for all of --wait.
      - alert: BowoutStopHeld
        expr: >-
          (bowout_stop_held == 1)
          * ignoring (reason, waiting_for) group_right bowout_stop_waiting_info
        labels:
          severity: warning
        annotations:
          summary: "A stop is held ({{ $labels.reason }}), waiting for {{ $labels.waiting_for }}"
          description: >-
            The server keeps serving, and stops by itself once that is mended. `bowout proceed` on
            its host lets it go now, at the risk of an outage.

      - alert: BowoutMemberUnprotected
        expr: bowout_member_protected == 0
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.member }} has no recent proof that bowout protects it"
          description: >-
            Its restart or reboot may wait for nobody, or for ever. `bowout status` says why.

      - alert: BowoutProofFailed
        expr: bowout_proof_failed == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: A stop of this member could never take its turn
          description: A restart or reboot would wait for ever. `bowout check` prints the fix.

      # With no `for` either. bowout calls a roll halted only on a failure, or on trouble that lasts.
      - alert: BowoutRollHalted
        expr: bowout_roll_halted_info == 1
        labels:
          severity: warning
        annotations:
          summary: "A roll has halted: {{ $labels.cause }}"
          description: >-
            It goes on once that is mended. `bowout cancel --all` calls the rest of it off.

      # The timer writes the file every 2 minutes.
      - alert: BowoutTextfileStale
        expr: abs(time() - bowout_textfile_timestamp_seconds) > 600
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: bowout's metrics have not been written for over 10 minutes
          description: >-
            No other alert on this host can be trusted. See `systemctl status bowout-prove.timer
            bowout-prove.service`, and the host's clock.

      - alert: BowoutNoVoterToSpare
        expr: bowout_healthy_voters <= floor(bowout_voters / 2) + 1 and bowout_voters > 2
        for: 30m
        labels:
          severity: critical
        annotations:
          summary: Only {{ $value }} voters are healthy, and none of them can be stopped
          description: >-
            The next stop or failure costs the cluster its quorum. `bowout status` names the
            members to mend.

      - alert: BowoutClusterShrank
        expr: bowout_voters < max_over_time(bowout_voters[1d])
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: The cluster is down to {{ $value }} voters
          description: >-
            It had more within the last day. Autopilot removes servers that stay down;
            `bowout check` shows how to prevent that.

      - alert: BowoutServerUnreachable
        expr: bowout_server_up == 0 unless bowout_drained == 1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: bowout gets no answer from its server
          description: If the server runs, its next stop will not be safe. Run `bowout check`.

      - alert: BowoutStopDegraded
        expr: bowout_last_stop_degraded == 1 and time() - bowout_last_stop_timestamp_seconds < 21600
        labels:
          severity: warning
        annotations:
          summary: The last stop skipped a step or killed the server
          description: The log of that stop says which, and `bowout check` says how to mend it.
