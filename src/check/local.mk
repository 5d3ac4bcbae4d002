src_libbowout_a_SOURCES += \
	%D%/check.c %D%/check.h \
	%D%/check_cluster.c \
	%D%/check_files.c \
	%D%/check_findings.c \
	%D%/check_install.c \
	%D%/check_limits.c \
	%D%/check_node.c \
	%D%/check_site.c \
	%D%/status.c %D%/status.h \
	%D%/status_report.c
