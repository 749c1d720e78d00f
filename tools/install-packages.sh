#!/bin/sh
# Installs those of the named Debian packages that are missing. Several of them would start a service that listens on
# every address, now and at each boot, so their services are neither started nor left enabled.
set -eu

if ! command -v apt-get >/dev/null; then
    echo "No apt-get here. Install these yourself; tests skip what is missing: $*" >&2
    exit 0
fi

missing=
for package; do
    [ "$(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null)" = installed ] || missing="$missing $package"
done
[ -n "$missing" ] || exit 0
# shellcheck disable=SC2086
[ "$(id -u)" = 0 ] || exec sudo sh "$0" $missing

policy=/usr/sbin/policy-rc.d
finish() {
    rm -f $policy
    [ ! -e $policy.monitord ] || mv $policy.monitord $policy
    for unit in $(for package in $missing; do dpkg -L "$package" 2>/dev/null; done | grep -E '/system/(prometheus|victoria|haproxy|nginx).*\.service$'); do
        systemctl disable "${unit##*/}" 2>/dev/null || true
    done
}

export DEBIAN_FRONTEND=noninteractive
apt-get update -q
[ ! -e $policy ] || mv $policy $policy.monitord
trap finish EXIT
trap 'exit 130' HUP INT TERM
printf '#!/bin/sh\nexit 101\n' >$policy
chmod 755 $policy
# shellcheck disable=SC2086
apt-get install -q -y --no-install-recommends $missing
