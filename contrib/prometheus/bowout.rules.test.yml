# promtool test rules bowout.rules.test.yml
rule_files: [bowout.rules.yml]
evaluation_interval: 1m

tests:
  - name: a slot is stuck after an hour, and an unreadable one soon
    interval: 1m
    input_series:
      - {series: 'bowout_slot_since_timestamp_seconds{instance="a"}', values: 0x90}
      - {series: 'bowout_slot_info{instance="a",holder="n2",kind="drain"}', values: 1x90}
      - {series: 'bowout_slot_info{instance="b",kind="unreadable"}', values: 1x20}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples:
          - {labels: '{alertname="BowoutSlotUnreadable",instance="b"}', value: 1}
    alert_rule_test:
      - {alertname: BowoutSlotHeldTooLong, eval_time: 59m}
      - alertname: BowoutSlotHeldTooLong
        eval_time: 70m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, holder: n2, kind: drain}
            exp_annotations:
              summary: n2 has held the slot (drain) for over an hour
              description: >-
                No other member can be drained. Run `bowout resume` on the holder, or
                `bowout unlock` if it is gone for good.

  - name: a held stop says what it waits for until it goes, and one within its wait is no alarm
    interval: 1m
    input_series:
      - {series: 'bowout_stop_held{instance="held"}', values: 0x4 1x10 0x10}
      - series: 'bowout_stop_waiting_info{instance="held",reason="reboot",waiting_for="our turn"}'
        values: 1x15 stale
      - {series: 'bowout_stop_held{instance="queued"}', values: 0x25}
      - series: 'bowout_stop_waiting_info{instance="queued",reason="stop",waiting_for="our turn"}'
        values: 1x25
    alert_rule_test:
      - {alertname: BowoutStopHeld, eval_time: 4m}
      - alertname: BowoutStopHeld
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, instance: held, reason: reboot, waiting_for: our turn}
            exp_annotations:
              summary: A stop is held (reboot), waiting for our turn
              description: >-
                The server keeps serving, and stops by itself once that is mended. `bowout proceed`
                on its host lets it go now, at the risk of an outage.
      - {alertname: BowoutStopHeld, eval_time: 17m}

  - name: a reboot is no alarm, and a lasting loss is one only where no voter is spare
    interval: 1m
    input_series:
      - {series: 'bowout_voters{instance="reboot"}', values: 3x60}
      - {series: 'bowout_healthy_voters{instance="reboot"}', values: 3x30 2x10 3x20}
      - {series: 'bowout_voters{instance="three"}', values: 3x60}
      - {series: 'bowout_healthy_voters{instance="three"}', values: 2x60}
      - {series: 'bowout_voters{instance="five"}', values: 5x60}
      - {series: 'bowout_healthy_voters{instance="five"}', values: 4x60}
      - {series: 'bowout_voters{instance="alone"}', values: 1x60}
      - {series: 'bowout_healthy_voters{instance="alone"}', values: 1x60}
      - {series: 'bowout_voters{instance="shrunk"}', values: 5x4 4x55}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 40m
        exp_samples:
          - {labels: '{alertname="BowoutNoVoterToSpare",instance="three"}', value: 1}
          - {labels: '{alertname="BowoutClusterShrank",instance="shrunk"}', value: 1}

  - name: a drained server may be silent, and a degraded stop is forgotten after six hours
    interval: 1m
    input_series:
      - {series: 'bowout_server_up{instance="silent"}', values: 0x20}
      - {series: 'bowout_drained{instance="silent"}', values: 0x20}
      - {series: 'bowout_server_up{instance="drained"}', values: 0x20}
      - {series: 'bowout_drained{instance="drained"}', values: 1x20}
      - {series: 'bowout_last_stop_degraded{instance="killed"}', values: 1x400}
      - {series: 'bowout_last_stop_timestamp_seconds{instance="killed"}', values: 0x400}
      - {series: 'bowout_last_stop_degraded{instance="clean"}', values: 0x400}
      - {series: 'bowout_last_stop_timestamp_seconds{instance="clean"}', values: 0x400}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples:
          - {labels: '{alertname="BowoutServerUnreachable",instance="silent"}', value: 1}
          - {labels: '{alertname="BowoutStopDegraded",instance="killed"}', value: 1}
      - expr: ALERTS
        eval_time: 370m
        exp_samples: []

  - name: a member that stays unprotected is named, and one whose bowout is being upgraded is not
    interval: 1m
    input_series:
      - {series: 'bowout_member_protected{member="n1"}', values: 1x30 0x5 1x35}
      - {series: 'bowout_member_protected{member="n2"}', values: 0x70}
    alert_rule_test:
      - alertname: BowoutMemberUnprotected
        eval_time: 65m
        exp_alerts:
          - exp_labels: {severity: warning, member: n2}
            exp_annotations:
              summary: n2 has no recent proof that bowout protects it
              description: >-
                Its restart or reboot may wait for nobody, or for ever. `bowout status` says why.

  - name: a halted roll says why at once, and a failed proof or a stale file must last
    interval: 1m
    input_series:
      - {series: 'bowout_roll_halted_info{instance="a",cause="n2 has failed"}', values: 1x3 stale}
      - {series: 'bowout_proof_failed{instance="blip"}', values: 1x2 0x30}
      - {series: 'bowout_proof_failed{instance="revoked"}', values: 1x30}
      - {series: 'bowout_textfile_timestamp_seconds{instance="fresh"}', values: 0+60x30}
      - {series: 'bowout_textfile_timestamp_seconds{instance="stale"}', values: 0x30}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples:
          - {labels: '{alertname="BowoutProofFailed",instance="revoked"}', value: 1}
      - expr: count by (instance) (ALERTS{alertstate="firing",alertname="BowoutTextfileStale"})
        eval_time: 20m
        exp_samples:
          - {labels: '{instance="stale"}', value: 1}
    alert_rule_test:
      - alertname: BowoutRollHalted
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, cause: n2 has failed}
            exp_annotations:
              summary: "A roll has halted: n2 has failed"
              description: >-
                It goes on once that is mended. `bowout cancel --all` calls the rest of it off.
