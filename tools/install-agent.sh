#!/bin/sh
# Installs or upgrades the monitord agent from this folder, without a network.
#
#   [PYTHON=python3.11] ./install.sh [FOLDER]      (default: /opt/monitord)
set -eu
umask 022
wheels=$(cd "$(dirname "$0")" && pwd)/wheels
target=${1:-/opt/monitord}
python=${PYTHON:-python3}
supported='@PYTHONS@'

fail() {
  echo "install.sh: $*" >&2
  exit 1
}

version=$("$python" -c 'import sys; print("%d.%d" % sys.version_info[:2])' 2>/dev/null) || version='not installed'
case " $supported " in
  *" $version "*) ;;
  *) fail "$python is $version; set PYTHON to one of these versions: $supported" ;;
esac
for server in "$target"/lib/python*/site-packages/monitord/server; do
  [ ! -d "$server" ] || fail "$target holds the full monitord, which has the agent already"
done

"$python" -m venv --without-pip "$target"
"$target/bin/python" "$(echo "$wheels"/pip-*.whl)/pip" --isolated --disable-pip-version-check --quiet \
  install --no-index --no-cache-dir --find-links "$wheels" --force-reinstall monitord-agent
echo "Installed the agent of $("$target/bin/monitord" --version) as $target/bin/monitord"
