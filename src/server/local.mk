src_libbowout_a_SOURCES += \
	%D%/absence.c %D%/absence.h \
	%D%/ask.c %D%/ask.h \
	%D%/comeback.c %D%/comeback.h \
	%D%/coverage.c %D%/coverage.h \
	%D%/knock.c %D%/knock.h \
	%D%/memory.c %D%/memory.h \
	%D%/node.c %D%/node.h \
	%D%/open.c %D%/open.h \
	%D%/ownership.c %D%/ownership.h \
	%D%/records.c %D%/records.h \
	%D%/roster.c %D%/roster.h \
	%D%/section.c %D%/section.h \
	%D%/server.c %D%/server.h \
	%D%/site_command.c %D%/site_command.h \
	%D%/target.c %D%/target.h \
	%D%/target_credentials.c %D%/target_credentials.h \
	%D%/wrapper.c %D%/wrapper.h
