---
galaxy_info:
  author: The bowout project
  description: Installs bowout, gives it credentials, and has it protect systemd units
  license: Apache-2.0
  min_ansible_version: "2.14"
dependencies: []
