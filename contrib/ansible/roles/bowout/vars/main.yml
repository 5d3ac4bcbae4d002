---
bowout_program: "{{ '/opt/bowout' if bowout_format == 'tar' else '/usr' }}/bin/bowout"

bowout_architectures: {x86_64: amd64, aarch64: arm64}
bowout_architecture: "{{ bowout_architectures[ansible_facts.architecture] }}"
bowout_file_endings:
  deb: "_{{ bowout_architecture }}.deb"
  rpm: "-1.{{ ansible_facts.architecture }}.rpm"
  tar: "-linux-{{ bowout_architecture }}.tar.gz"

# The checksum, the file's name and the version, for each package that suits this host.
bowout_candidates: >-
  {{ lookup('ansible.builtin.file', bowout_packages ~ '/SHA256SUMS') | regex_findall(
       '^([0-9a-f]{64}) [ *](bowout[-_]([^ /]+)'
       ~ (bowout_file_endings[bowout_format] | regex_escape) ~ ')$', multiline=true) }}
bowout_checksum: "{{ bowout_candidates[0][0] }}"
bowout_file: "{{ bowout_candidates[0][1] }}"
bowout_version: "{{ bowout_candidates[0][2] }}"

# Each prints the version that is installed.
bowout_queries:
  deb: [dpkg-query, --show, "--showformat=${db:Status-Status} ${Version}", bowout]
  rpm: [rpm, --query, "--queryformat=installed %{VERSION}", bowout]
  tar: ["{{ bowout_program }}", --version]
bowout_is_current: >-
  {{ (bowout_present.stdout | default('')).split()[:2]
     in [['installed', bowout_version], ['bowout', bowout_version]] }}

# The package needs nothing that a systemd host lacks, so no repository is asked.
bowout_installers:
  deb: [apt-get, install, --yes, --no-remove, --allow-downgrades, -o, DPkg::Lock::Timeout=300]
  rpm: [rpm, --upgrade, --oldpackage]
  tar: [tar, --extract, --gzip, --directory=/opt, --file]
