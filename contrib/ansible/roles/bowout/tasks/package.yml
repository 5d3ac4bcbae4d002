---
- name: Make a folder for the package
  ansible.builtin.tempfile:
    state: directory
  register: bowout_folder

- name: Copy and install the package
  block:
    - name: Copy the package
      ansible.builtin.copy:
        src: "{{ bowout_packages }}/{{ bowout_file }}"
        dest: "{{ bowout_folder.path }}/{{ bowout_file }}"
        mode: "0644"

    - name: Compare it with SHA256SUMS
      ansible.builtin.command:
        argv: [sha256sum, --check]
        stdin: "{{ bowout_checksum }}  {{ bowout_file }}"
        chdir: "{{ bowout_folder.path }}"
      changed_when: false

    - name: Install the package
      ansible.builtin.command:
        argv: "{{ bowout_installers[bowout_format] + [bowout_folder.path ~ '/' ~ bowout_file] }}"
      environment:
        DEBIAN_FRONTEND: noninteractive
        # Or Ubuntu would restart any server that still has an old library open.
        NEEDRESTART_SUSPEND: "1"
      changed_when: true

  always:
    - name: Remove the folder
      ansible.builtin.file:
        path: "{{ bowout_folder.path }}"
        state: absent
