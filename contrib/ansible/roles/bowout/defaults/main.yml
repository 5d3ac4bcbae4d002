---
# Required: the folder on the controller that holds a release's packages and their SHA256SUMS.
bowout_packages: ""

# Required: the units of this host's servers, such as [etcd]. The servers must be running.
bowout_units: []

# deb, rpm, or tar for /opt/bowout.
bowout_format: >-
  {{ 'deb' if ansible_facts.pkg_mgr == 'apt'
     else 'rpm' if ansible_facts.pkg_mgr in ['dnf', 'dnf5', 'yum', 'zypper']
     else 'tar' }}

# The files to write in /etc/bowout, by name: passwords, tokens, certificates and keys.
bowout_secrets: {}

# A group that may read them beside root. `--mode wrapper` needs the server's.
bowout_secrets_group: root

# The text of /etc/bowout.conf. If it is empty, the file is left as it is.
bowout_config: ""

# Further arguments of `bowout install`, such as [--mode, sidecar].
bowout_install_options: []
