---
- name: Check the variables
  ansible.builtin.assert:
    that: "{{ item.that }}"
    fail_msg: "{{ item.why }}"
    quiet: true
  loop:
    - that: bowout_packages | length > 0
      why: Set bowout_packages to the folder that holds the packages.
    - that: bowout_units is not string and bowout_units | length > 0
      why: Set bowout_units to a list, such as [etcd].
    - that: bowout_format in ['deb', 'rpm', 'tar']
      why: Set bowout_format to deb, rpm or tar.
    - that: ansible_facts.architecture in bowout_architectures
      why: There are packages only for x86-64 and arm64.
  loop_control:
    label: "{{ item.that }}"

- name: Find this host's package
  ansible.builtin.assert:
    that: bowout_candidates | length == 1
    fail_msg: >-
      {{ bowout_packages }}/SHA256SUMS must list one file that ends in
      {{ bowout_file_endings[bowout_format] }}.
    quiet: true

- name: Ask which version is installed
  ansible.builtin.command:
    argv: "{{ bowout_queries[bowout_format] }}"
  register: bowout_present
  changed_when: false
  failed_when: false
  check_mode: false

- name: Compare the versions
  ansible.builtin.debug:
    msg: "{{ bowout_file }} is {{ 'installed' if bowout_is_current else 'to be installed' }}"
  changed_when: not bowout_is_current

- name: Install the package
  ansible.builtin.include_tasks: package.yml
  when: not bowout_is_current and not ansible_check_mode

- name: Write the credentials
  ansible.builtin.import_tasks: credentials.yml

- name: Run bowout install
  ansible.builtin.command:
    argv: "{{ [bowout_program, 'install', item, '--json'] + bowout_install_options }}"
  loop: "{{ bowout_units }}"
  register: bowout_installed
  changed_when: bowout_installed.rc == 0 and (bowout_installed.stdout | from_json).changed

- name: Run bowout check
  ansible.builtin.command:
    argv: ["{{ bowout_program }}", check]
  changed_when: false
