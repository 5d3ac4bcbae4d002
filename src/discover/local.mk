src_libbowout_a_SOURCES += \
	%D%/address.c \
	%D%/certificate.c %D%/certificate.h \
	%D%/choose.c %D%/choose.h \
	%D%/consul.c \
	%D%/container.h \
	%D%/etcd.c \
	%D%/files.c \
	%D%/k3s.c %D%/k3s.h \
	%D%/kubelet.c %D%/kubelet.h \
	%D%/next_start.c %D%/next_start.h \
	%D%/nomad.c \
	%D%/notes.c \
	%D%/parse.h \
	%D%/parse_hcl.c \
	%D%/parse_json.c \
	%D%/parse_shell.c \
	%D%/parse_yaml.c \
	%D%/pod.c \
	%D%/preflight.c %D%/preflight.h \
	%D%/processes.c %D%/processes.h \
	%D%/product.c %D%/product.h \
	%D%/profile.c %D%/profile.h \
	%D%/setup.c %D%/setup.h \
	%D%/source.c %D%/source.h \
	%D%/values.c %D%/values.h \
	%D%/vault.c

UNIT_TESTS += tests/unit/test_certificate tests/unit/test_kubelet tests/unit/test_parse
EXTRA_DIST += tests/fixtures/discovery

if WINDOWS
src_libbowout_a_SOURCES += %D%/windows/none.c
else
include %D%/linux/local.mk
endif
