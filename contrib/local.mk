EXTRA_DIST += \
	contrib/ansible contrib/demo contrib/openrc contrib/prometheus contrib/rpm contrib/steps \
	contrib/systemd contrib/sysvinit contrib/terraform contrib/upstart contrib/windows \
	debian/changelog debian/control debian/copyright debian/docs debian/examples debian/postrm \
	debian/lintian-overrides debian/prerm debian/rules debian/source/format
