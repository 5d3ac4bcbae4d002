src_libbowout_a_SOURCES += \
	%D%/backend.c %D%/backend.h \
	%D%/cluster.h \
	%D%/consul/client.c \
	%D%/consul/consul.c %D%/consul/consul.h \
	%D%/consul/group.c \
	%D%/consul/replies.c \
	%D%/consul/rights.c \
	%D%/consul/transact.c \
	%D%/etcd/agreement.c %D%/etcd/agreement.h \
	%D%/etcd/call.c %D%/etcd/call.h \
	%D%/etcd/etcd.c \
	%D%/etcd/last_contact.c \
	%D%/etcd/inspect.c \
	%D%/etcd/lease.c \
	%D%/etcd/membership.c %D%/etcd/membership.h \
	%D%/etcd/operations.h \
	%D%/etcd/refresh.c \
	%D%/etcd/reply.c %D%/etcd/reply.h \
	%D%/etcd/rights.c \
	%D%/etcd/route.c %D%/etcd/route.h \
	%D%/etcd/snapshot.c %D%/etcd/snapshot.h \
	%D%/etcd/split.c \
	%D%/etcd/store.c \
	%D%/etcd/survey.c \
	%D%/etcd/transfer.c \
	%D%/etcd/wal.c %D%/etcd/wal.h \
	%D%/hashicorp/agent.c \
	%D%/hashicorp/archive.c %D%/hashicorp/archive.h \
	%D%/hashicorp/call.c \
	%D%/hashicorp/change.c \
	%D%/hashicorp/firsthand.c \
	%D%/hashicorp/hashicorp.h \
	%D%/hashicorp/inspect.c \
	%D%/hashicorp/members.c \
	%D%/hashicorp/probe.c \
	%D%/hashicorp/raft_ports.c \
	%D%/hashicorp/replies.c %D%/hashicorp/replies.h \
	%D%/hashicorp/routes.c \
	%D%/hashicorp/store.c \
	%D%/nomad/group.c \
	%D%/nomad/nomad.c %D%/nomad/nomad.h \
	%D%/nomad/replies.c \
	%D%/peer_probe.c %D%/peer_probe.h \
	%D%/group.h \
	%D%/store.h \
	%D%/table.c \
	%D%/vault/change.c \
	%D%/vault/grant.c \
	%D%/vault/inspect.c \
	%D%/vault/login.c \
	%D%/vault/members.c \
	%D%/vault/probe.c \
	%D%/vault/replies.c %D%/vault/replies.h \
	%D%/vault/store.c \
	%D%/vault/vault.c %D%/vault/vault.h

ETCD_GENERATED = src/backend/etcd/etcd.pb-c.c src/backend/etcd/etcd.pb-c.h
nodist_src_libbowout_a_SOURCES += $(ETCD_GENERATED)
BUILT_SOURCES += $(ETCD_GENERATED)
CLEANFILES += $(ETCD_GENERATED)
EXTRA_DIST += src/backend/etcd/etcd.proto

src/backend/etcd/etcd.pb-c.h: src/backend/etcd/etcd.pb-c.c ;
src/backend/etcd/etcd.pb-c.c: src/backend/etcd/etcd.proto
	$(AM_V_GEN)$(MKDIR_P) $(@D) && \
	$(PROTOC_C) -I$(srcdir)/src --c_out=src $(srcdir)/src/backend/etcd/etcd.proto

UNIT_TESTS += tests/unit/test_archive tests/unit/test_autopilot tests/unit/test_etcd_agreement \
	tests/unit/test_etcd_codecs
