# Run by ./libraries, in a folder that holds one folder of sources for each library.
# All but curl are compiled directly: their configure scripts take longer than their code.

CC = $(LAUNCHER) $(HOST)-gcc
AR = $(HOST)-ar
CFLAGS = -O2 -ffunction-sections -fstack-protector-strong -Werror=implicit-function-declaration \
	$(SYSTEM_CFLAGS)
DIRECT = nghttp2 jansson yaml microhttpd inih protobuf-c

ifeq ($(SYSTEM),linux)
SYSTEM_CFLAGS = $(SYSROOT_FLAGS) -fPIE -fdata-sections -fstack-clash-protection -D_FORTIFY_SOURCE=2
nghttp2_HAS = ARPA_INET_H NETINET_IN_H CLOCK_GETTIME DECL_CLOCK_MONOTONIC
jansson_HAS = FCNTL_H SCHED_H SCHED_YIELD SYS_STAT_H SYS_TYPES_H
jansson_SEED = USE_URANDOM
# No one path has the CAs on both Debian and Red Hat, but the host's OpenSSL knows where they are.
CURL_SYSTEM = -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_FIND_ROOT_PATH=$(SYSROOT) \
	-DCURL_CA_BUNDLE=none -DCURL_CA_PATH=none -DCURL_CA_FALLBACK=ON \
	-DOPENSSL_INCLUDE_DIR=$(SYSROOT)/usr/include \
	-DOPENSSL_CRYPTO_LIBRARY=$(SYSROOT)/usr/lib/$(HOST)/libcrypto.so \
	-DOPENSSL_SSL_LIBRARY=$(SYSROOT)/usr/lib/$(HOST)/libssl.so
else
SYSTEM_CFLAGS = -D_WIN32_WINNT=0x0A00
DIRECT += z
nghttp2_HAS = WINDOWS_H GETTICKCOUNT64
jansson_SEED = USE_WINDOWS_CRYPTOAPI
microhttpd_LIBS = -lws2_32
CURL_LIBS = -lws2_32 -liphlpapi -lbcrypt -lcrypt32
CURL_SYSTEM = -DCMAKE_SYSTEM_NAME=Windows -DCMAKE_RC_COMPILER=$(HOST)-windres \
	-DENABLE_UNICODE=ON -DCURL_CA_NATIVE=ON -DCURL_DISABLE_OPENSSL_AUTO_LOAD_CONFIG=ON \
	-DOPENSSL_INCLUDE_DIR=$(PREFIX)/include -DOPENSSL_ROOT_DIR=$(PREFIX)
endif

nghttp2_SOURCES = $(wildcard nghttp2/lib/*.c)
nghttp2_HEADERS = nghttp2/lib/includes/nghttp2
nghttp2/%.o: CPPFLAGS = -Inghttp2/lib/includes -DNGHTTP2_STATICLIB -DBUILDING_NGHTTP2 \
	$(nghttp2_HAS:%=-DHAVE_%)

jansson_SOURCES = $(wildcard jansson/src/*.c)
jansson_HEADERS = jansson/src/jansson.h jansson/src/jansson_config.h
jansson/%.o: CPPFLAGS = -Ijansson/src -DHAVE_STDINT_H -DHAVE_UNISTD_H -DHAVE_ATOMIC_BUILTINS \
	$(jansson_HAS:%=-DHAVE_%) -D$(jansson_SEED)

yaml_SOURCES = $(addprefix libyaml/src/,api.c loader.c parser.c reader.c scanner.c)
yaml_HEADERS = libyaml/include/yaml.h
libyaml/%.o: CPPFLAGS = -Ilibyaml/include -DYAML_DECLARE_STATIC -DYAML_VERSION_MAJOR=0 \
	-DYAML_VERSION_MINOR=2 -DYAML_VERSION_PATCH=$(lastword $(subst ., ,$(call version,libyaml))) \
	-DYAML_VERSION_STRING='"$(call version,libyaml)"'

microhttpd_SOURCES = $(addprefix libmicrohttpd/src/microhttpd/,connection.c daemon.c internal.c \
	memorypool.c mhd_compat.c mhd_itc.c mhd_mono_clock.c mhd_panic.c mhd_send.c mhd_sockets.c \
	mhd_str.c mhd_threads.c reason_phrase.c response.c sysfdsetsize.c tsearch.c)
microhttpd_HEADERS = libmicrohttpd/src/include/microhttpd.h
libmicrohttpd/%.o: CPPFLAGS = -I$(HERE)/$(SYSTEM) -Ilibmicrohttpd -Ilibmicrohttpd/src/include \
	-DBUILDING_MHD_LIB

inih_SOURCES = libinih/ini.c
inih_HEADERS = libinih/ini.h

protobuf-c_SOURCES = protobuf-c/protobuf-c/protobuf-c.c
protobuf-c_HEADERS = protobuf-c/protobuf-c/protobuf-c.h

z_SOURCES = $(addprefix zlib/,adler32.c crc32.c inffast.c inflate.c inftrees.c zutil.c)
z_HEADERS = zlib/zconf.h zlib/zlib.h

# The upstream version of Debian's source package $1.
version = $(shell sed -n 's/^$1 \([^-]*\)-.*/\1/p' $(PREFIX)/licences/VERSIONS.txt)

# Writes the pkg-config file $1, for the source package $2, with Cflags $3 and Libs $4.
pc = printf 'Name: %s\nDescription: %s\nVersion: %s\nCflags: -I%s %s\nLibs: -L%s %s\n' \
	$1 $2 $(call version,$2) $(PREFIX)/include '$3' $(PREFIX)/lib '$4' \
	>$(PREFIX)/lib/pkgconfig/$1.pc

.PHONY: all curl
.SECONDARY:
all: curl $(DIRECT:%=$(PREFIX)/lib/lib%.a)
	install -D -m 644 -t $(PREFIX)/include/protobuf-c $(protobuf-c_HEADERS)
	$(call pc,jansson,jansson,,-ljansson)
	$(call pc,yaml-0.1,libyaml,-DYAML_DECLARE_STATIC,-lyaml)
	$(call pc,libmicrohttpd,libmicrohttpd,,-lmicrohttpd $(microhttpd_LIBS))
	$(call pc,inih,libinih,,-linih)
	$(call pc,libprotobuf-c,protobuf-c,,-lprotobuf-c)
	$(call pc,libcurl,curl,-DCURL_STATICLIB,-lcurl -lnghttp2 -lssl -lcrypto $(CURL_LIBS))
ifeq ($(SYSTEM),windows)
	$(call pc,zlib,zlib,,-lz)
	$(call pc,libcrypto,openssl,,-lcrypto)
endif

.SECONDEXPANSION:
$(PREFIX)/lib/lib%.a: $$(addsuffix .o,$$(basename $$($$*_SOURCES)))
	$(AR) rcs $@ $^
	cp -r $($*_HEADERS) $(PREFIX)/include/

$(jansson_SOURCES:.c=.o): jansson/src/jansson_config.h
jansson/src/jansson_config.h: jansson/src/jansson_config.h.in
	sed -e 's/@json_inline@/inline/' -e 's/@json_have_[a-z_]*@/1/' $< >$@
	touch jansson/src/jansson_private_config.h

$(nghttp2_SOURCES:.c=.o): $(nghttp2_HEADERS)/nghttp2ver.h
$(nghttp2_HEADERS)/nghttp2ver.h: $(nghttp2_HEADERS)/nghttp2ver.h.in
	sed -e 's/@PACKAGE_VERSION@/$(call version,nghttp2)/' \
	    -e "s/@PACKAGE_VERSION_NUM@/$$(printf 0x%02x%02x%02x $(subst ., ,$(call version,nghttp2)))/" \
	    $< >$@

CURL_OFF = BUILD_CURL_EXE BUILD_SHARED_LIBS BUILD_TESTING BUILD_EXAMPLES BUILD_LIBCURL_DOCS \
	BUILD_MISC_DOCS ENABLE_CURL_MANUAL PICKY_COMPILER CURL_USE_PKGCONFIG CURL_USE_CMAKECONFIG \
	CURL_ZLIB CURL_BROTLI CURL_ZSTD CURL_USE_LIBPSL CURL_USE_LIBSSH2 USE_LIBIDN2
CURL_ON = CMAKE_UNITY_BUILD CURL_USE_OPENSSL USE_NGHTTP2 NGHTTP2_USE_STATIC_LIBS \
	$(CURL_UNUSED:%=CURL_DISABLE_%)
# Proxies stay in, since the option with which bowout turns them off would fail without them.
CURL_UNUSED = ALTSVC AWS BASIC_AUTH BEARER_AUTH BINDLOCAL COOKIES DICT DIGEST_AUTH DOH FILE FTP \
	GETOPTIONS GOPHER HEADERS_API HSTS HTTP_AUTH IMAP IPFS KERBEROS_AUTH LDAP LDAPS MIME MQTT \
	NEGOTIATE_AUTH NETRC PARSEDATE POP3 PROGRESS_METER RTSP SHA512_256 SHUFFLE_DNS SMTP TELNET \
	TFTP WEBSOCKETS

# OpenSSL's engines are deprecated, and a host's may have been built without them.
curl: $(PREFIX)/lib/libnghttp2.a
	cmake -S curl -B curl/build $(CURL_SYSTEM) -DCMAKE_C_COMPILER=$(HOST)-gcc \
		-DCMAKE_C_COMPILER_LAUNCHER=$(LAUNCHER) \
		-DCMAKE_C_FLAGS='$(CFLAGS) -DNGHTTP2_STATICLIB -DOPENSSL_NO_ENGINE' \
		-DCMAKE_INSTALL_PREFIX=$(PREFIX) -DCMAKE_INSTALL_LIBDIR=lib \
		-DCMAKE_UNITY_BUILD_BATCH_SIZE=60 \
		-DNGHTTP2_INCLUDE_DIR=$(PREFIX)/include -DNGHTTP2_LIBRARY=$< \
		$(CURL_OFF:%=-D%=OFF) $(CURL_ON:%=-D%=ON)
	$(MAKE) -C curl/build install
