#!/bin/sh
# Installs, sets up, upgrades, removes and purges both packages. Run it as root on a throw-away Debian with systemd,
# dbus, python3 and openssl; it needs no network.
#
#   check_debs.sh FOLDER [FOLDER_OF_NEWER_PACKAGES]
set -eu
old=$(realpath "$1") new=$(realpath "${2:-$1}")
export DEBIAN_FRONTEND=noninteractive

step() { echo "== $* ($(($(date +%s) - began)) s)"; }
fail() { echo "FAILED: $*"; journalctl --no-pager -n 40 -u 'monitord-*'; exit 1; }
check() { eval "$1" || fail "$1"; }
eventually() {
  for _ in $(seq 90); do eval "$1" && return; sleep 1; done
  fail "$1"
}
apt_get() { apt-get --yes -qq -o Dpkg::Use-Pty=0 -o APT::Sandbox::User=root --no-install-recommends "$@" </dev/null; }
traces() { find /etc /opt /usr /var -path '*monitord*' ! -path '/var/log/*' | sort; grep -h monitord /etc/passwd /etc/group || true; }
pid() { systemctl show --value -p MainPID "$1"; }
delivering() { systemctl show --value -p StatusText monitord-agent | grep -q '^delivering'; }
known() { monitord status --json | grep -q "\"$1\""; }

began=$(date +%s) before=$(traces)
echo '127.0.0.2 monitord.test' >>/etc/hosts
systemctl start dbus

step the agent alone
apt_get install "$old"/monitord-agent_*.deb
check 'systemctl -q is-active monitord-agent && systemctl -q is-enabled monitord-agent'
check 'getent -s files passwd monitord-agent && monitord agent --once | grep -q memory_used_ratio'

step the server beside it
apt_get install "$old"/monitord-server_*.deb
eventually "known $(hostname)"

step setup
monitord setup monitord.test web-1 --group web | tee /run/setup.txt
eval "$(grep '^ *export ' /run/setup.txt)"
eventually delivering
check '! MONITORD_TOKEN_FILE= monitord status 2>/dev/null'
check 'systemctl reload monitord-server monitord-agent'

step a new host joins
apt_get purge monitord-agent
check '! getent passwd monitord-agent && test ! -e /etc/monitord/agent.token && monitord status >/dev/null'
apt_get install "$old"/monitord-agent_*.deb
/usr/lib/monitord-agent/monitord join </etc/monitord/invitations/web-1.json
eventually 'known web-1'
check '! journalctl | grep -qFf /etc/monitord/agent.token'

step upgrade
echo 'server: {listen: "127.0.0.1:9734"}' >/etc/monitord/server-b.yaml
systemctl enable --now monitord-server@b
settings=$(cat /etc/monitord/*.yaml) server=$(pid monitord-server) shard=$(pid monitord-server@b)
systemctl disable --now monitord-agent
apt_get install --reinstall "$new"/monitord-*.deb
check '[ "$settings" = "$(cat /etc/monitord/*.yaml)" ]'
check 'systemctl -q is-active monitord-server && [ "$(pid monitord-server)" != "$server" ]'
check 'systemctl -q is-active monitord-server@b && [ "$(pid monitord-server@b)" != "$shard" ]'
check '! systemctl -q is-enabled monitord-agent && ! systemctl -q is-active monitord-agent'
check 'known web-1'
systemctl enable --now monitord-agent
eventually delivering
check '[ "$(systemctl show --value -p NRestarts monitord-server)" = 0 ]'
for unit in monitord-server monitord-agent; do systemd-analyze security $unit | tail -n 1; done

step remove, and install again
apt_get remove monitord-server monitord-agent
check '[ -z "$(systemctl list-units --state=active --no-legend "monitord-*.service")" ]'
check 'test ! -e /usr/bin/monitord -a ! -e /usr/lib/monitord-server -a ! -e /usr/lib/monitord-agent'
apt_get install "$new"/monitord-server_*.deb
check 'known web-1'

step purge
apt_get purge monitord-server monitord-agent
[ "$before" = "$(traces)" ] || fail "left behind: $(traces)"
step passed
