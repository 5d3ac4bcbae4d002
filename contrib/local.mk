EXTRA_DIST += \
	contrib/ansible contrib/demo contrib/openrc contrib/portable contrib/prometheus \
	contrib/release contrib/rpm contrib/steps \
	contrib/systemd contrib/sysvinit contrib/terraform contrib/upstart contrib/windows \
	debian/changelog debian/control debian/copyright debian/docs debian/examples debian/postrm \
	debian/lintian-overrides debian/prerm debian/rules debian/source/format
