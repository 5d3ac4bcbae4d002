src_libbowout_a_SOURCES += \
	%D%/absence.c %D%/absence.h \
	%D%/ownership.c %D%/ownership.h \
	%D%/server.c %D%/server.h \
	%D%/target.c %D%/target.h \
	%D%/target_credentials.c %D%/target_credentials.h
