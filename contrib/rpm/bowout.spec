# Build it with: rpmbuild -tb bowout-VERSION.tar.gz
# contrib/release defines `prebuilt` as a folder that has the portable build's files for /usr.
Name:           bowout
Version:        0.3.0
Release:        1%{?dist}
Summary:        Safely stop a member of an etcd, Consul, Nomad or Vault cluster
License:        Apache-2.0
Group:          System/Management
%if %{undefined prebuilt}
Source0:        %{name}-%{version}.tar.gz

BuildRequires:  gcc
BuildRequires:  glibc-static
BuildRequires:  make
BuildRequires:  /usr/bin/protoc-c
BuildRequires:  pkgconfig(cmocka)
BuildRequires:  pkgconfig(inih)
BuildRequires:  pkgconfig(jansson) >= 2.11
BuildRequires:  pkgconfig(libcrypto)
BuildRequires:  pkgconfig(libcurl) >= 7.68
BuildRequires:  pkgconfig(libmicrohttpd)
BuildRequires:  pkgconfig(libprotobuf-c)
BuildRequires:  pkgconfig(libsystemd)
BuildRequires:  pkgconfig(yaml-0.1)
BuildRequires:  pkgconfig(zlib)
%endif

%description
Before a member stops, bowout waits its turn, proves that the others can
carry on, and hands leadership to a healthy peer. When the member is back and
caught up, it lets the next one go.

It works as a command for people and playbooks, or as a hook that makes a
plain "systemctl restart" or "reboot" safe. Installing the package changes no
service: "bowout install UNIT" does that.

%if %{defined prebuilt}
%install
mkdir -p %{buildroot}
cp -a %{prebuilt} %{buildroot}%{_prefix}
%else
%prep
%setup -q

%build
%configure --with-systemd
%make_build

%install
%make_install
install -d -m 755 %{buildroot}%{_docdir}/%{name}/examples
cp -r README.md docs %{buildroot}%{_docdir}/%{name}
rm -r %{buildroot}%{_docdir}/%{name}/docs/man
cp -r contrib/ansible contrib/openrc contrib/prometheus contrib/steps contrib/systemd \
    contrib/sysvinit contrib/terraform contrib/upstart %{buildroot}%{_docdir}/%{name}/examples
find %{buildroot}%{_docdir}/%{name} -type f -exec chmod 644 {} +

%check
%make_build check
%endif

# A unit that names a program that is gone may not start, so a removal undoes `bowout install`.
# An upgrade changes nothing. Neither stops a server.
%preun
if [ "$1" = 0 ]; then
    for drop_in in /etc/systemd/system/*.service.d/zz-bowout.conf; do
        unit=$(basename "$(dirname "$drop_in")" .d)
        if grep -qs %{_bindir}/bowout "$drop_in" /etc/systemd/system/bowout*"@$unit"; then
            %{_bindir}/bowout uninstall "$unit" ||
                echo "bowout: could not restore $unit: remove $drop_in by hand" >&2
        fi
    done
fi

%files
%license COPYING
%doc %{_docdir}/%{name}
%{_bindir}/bowout
%{_bindir}/bowout-launch
%{_mandir}/man5/bowout.conf.5*
%{_mandir}/man8/bowout.8*
%{_mandir}/man8/bowout-launch.8*
%{_datadir}/bash-completion/completions/bowout
%{_datadir}/zsh/site-functions/_bowout

%changelog
* Sat Jan 02 2027 The bowout project <maintainers@bowout.invalid> - 0.3.0-1
- In doubt, a restart or reboot waits. Vault, and groups. Repeat bowout install for each unit.

* Thu Dec 31 2026 The bowout project <maintainers@bowout.invalid> - 0.2.0-1
- Restarts and reboots hold until they are safe. Repeat bowout install for each unit.

* Fri Dec 25 2026 The bowout project <maintainers@bowout.invalid> - 0.1.0-1
- First release.
