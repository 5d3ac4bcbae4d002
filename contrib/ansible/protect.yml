# Installs bowout on the members of a cluster. It restarts no server, and is safe to repeat.
#
#   ansible-playbook -i INVENTORY protect.yml [-e cluster=GROUP]
#
# roles/bowout/defaults/main.yml lists the variables to set.
---
- name: Protect a cluster with bowout
  hosts: "{{ cluster | default('all') }}"
  become: true
  gather_subset: [min]
  roles: [bowout]
