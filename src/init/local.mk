src_libbowout_a_SOURCES += \
	%D%/init.h \
	%D%/install.h \
	%D%/jobs.h \
	%D%/limits.h \
	%D%/next_start.h \
	%D%/variables.h

if WINDOWS
include %D%/windows/local.mk
else
include %D%/systemd/local.mk
endif
