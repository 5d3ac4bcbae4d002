src_libbowout_a_SOURCES += \
	%D%/check.c %D%/check.h \
	%D%/check_cluster.c \
	%D%/check_files.c \
	%D%/check_findings.c \
	%D%/check_grant.c \
	%D%/check_group.c \
	%D%/check_install.c \
	%D%/check_limits.c \
	%D%/check_neighbours.c \
	%D%/check_node.c \
	%D%/check_site.c \
	%D%/group_status.c %D%/group_status.h \
	%D%/proof.c %D%/proof.h \
	%D%/roll.c %D%/roll.h \
	%D%/status.c %D%/status.h \
	%D%/status_report.c

UNIT_TESTS += tests/unit/test_group tests/unit/test_roll
