src_libbowout_a_SOURCES += \
	%D%/join.c %D%/join.h \
	%D%/join_launch.c \
	%D%/join_member.c %D%/join_member.h
