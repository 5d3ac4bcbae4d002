# Patches and reboots the members of a cluster, one at a time.
#
#   ansible-playbook -i INVENTORY patch-and-reboot.yml [-e cluster=GROUP]
#
# It halts at the first member that fails, which keeps the slot, so that no other goes down. Mend
# that member and run the playbook again with --limit on it, or run `bowout resume` there.
---
- name: Patch and reboot a cluster
  hosts: "{{ cluster | default('all') }}"
  become: true
  serial: 1
  any_errors_fatal: true
  gather_subset: [min]
  vars:
    # From the tarball: /opt/bowout/bin/bowout
    bowout_program: bowout
    bowout_wait: 30m
    # The same on each run, so that a repeat takes up the drain that a failed run left.
    bowout_reason: patch-and-reboot playbook
    # A command to run in place of the package manager's full upgrade.
    upgrade_command: ""

  tasks:
    - name: Take the slot, prove quorum and hand over leadership
      ansible.builtin.command:
        argv: ["{{ bowout_program }}", drain, --wait, "{{ bowout_wait }}",
               --reason, "{{ bowout_reason }}"]
      changed_when: true

    - name: Upgrade with apt
      ansible.builtin.apt:
        update_cache: true
        upgrade: dist
      when: not upgrade_command and ansible_facts.pkg_mgr == "apt"

    - name: Upgrade with another package manager
      ansible.builtin.package:
        name: "*"
        state: latest
      when: not upgrade_command and ansible_facts.pkg_mgr != "apt"

    - name: Upgrade with upgrade_command
      ansible.builtin.command: "{{ upgrade_command }}"
      changed_when: true
      when: upgrade_command | length > 0

    # An upgrade takes time, in which another member may have failed.
    - name: Prove quorum again
      ansible.builtin.command:
        argv: ["{{ bowout_program }}", drain, --wait, "{{ bowout_wait }}",
               --reason, "{{ bowout_reason }}"]
      changed_when: false

    - name: Reboot
      ansible.builtin.reboot:

    - name: Wait until the member has caught up, and free the slot
      ansible.builtin.command:
        argv: ["{{ bowout_program }}", resume, --wait, "{{ bowout_wait }}"]
      changed_when: true
