src_libbowout_a_SOURCES += \
	%D%/endpoint.c %D%/endpoint.h \
	%D%/failure.c %D%/failure.h \
	%D%/grpc.c %D%/grpc.h \
	%D%/http.c %D%/http.h \
	%D%/pool.c %D%/pool.h \
	%D%/trust.c %D%/trust.h

if !WINDOWS
UNIT_TESTS += tests/unit/test_http
endif
