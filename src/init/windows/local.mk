src_libbowout_a_SOURCES += \
	%D%/init.c \
	%D%/install.c \
	%D%/install_plan.c %D%/install_plan.h \
	%D%/installed.c \
	%D%/limits.c \
	src/init/jobs_none.c \
	%D%/next_start.c \
	%D%/service_config.c %D%/service_config.h \
	%D%/variables.c
