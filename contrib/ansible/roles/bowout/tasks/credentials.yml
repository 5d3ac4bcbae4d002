# Each task that reads bowout_secrets has no_log, since even an error may quote the whole of it.
---
- name: Read the names of the secrets
  ansible.builtin.set_fact:
    bowout_secret_names: "{{ bowout_secrets.keys() | list }}"
    bowout_empty_secrets: >-
      {{ bowout_secrets | dict2items | selectattr('value', 'in', ['', none])
         | map(attribute='key') | list }}
  no_log: true

- name: Check the secrets
  ansible.builtin.assert:
    that:
      - bowout_empty_secrets == []
      - bowout_secret_names | reject('match', '[\\w][\\w.@-]*$') | list == []
    fail_msg: >-
      Each of bowout_secrets needs a plain file name and a value.
      Names: {{ bowout_secret_names | join(', ') }}.
      Empty: {{ bowout_empty_secrets | join(', ') or 'none' }}.
    quiet: true

- name: Make /etc/bowout
  ansible.builtin.file:
    path: /etc/bowout
    state: directory
    owner: root
    group: root
    mode: "0755"
  when: bowout_secret_names | length > 0

- name: Write the secrets
  ansible.builtin.copy:
    content: "{{ bowout_secrets[item] | string }}"
    dest: "/etc/bowout/{{ item }}"
    owner: root
    group: "{{ bowout_secrets_group }}"
    mode: "{{ '0600' if bowout_secrets_group == 'root' else '0640' }}"
  loop: "{{ bowout_secret_names }}"
  no_log: true
  diff: false

# bowout tries the new text first, from /etc: it takes no site's steps from a folder of Ansible's.
- name: Write /etc/bowout.conf
  ansible.builtin.copy:
    content: "{{ bowout_config | string }}"
    dest: /etc/bowout.conf
    owner: root
    group: root
    mode: "0644"
    validate: >-
      sh -ec 'new=/etc/bowout.conf.new; trap "rm -f $new" EXIT; install -m 644 "$0" $new;
      for unit; do {{ bowout_program }} install --dry-run --config=$new "$unit"; done'
      %s {{ bowout_units | map('quote') | join(' ') }}
  when: bowout_config | length > 0
