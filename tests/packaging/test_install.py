"""monitord as users install it, run outside the checkout."""

import json
import os
import platform
import re
import shutil
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions

import grimp
import pytest
import yaml

from monitord import __version__
from tests.support.machine import CHECKOUT, program
from tests.support.processes import run_monitord
from tools import agent_bundle, deb

THIS_PYTHON = "{}.{}".format(*sys.version_info)


def run(*command, check=True, cwd="/", **env):
    words = [str(word) for word in command]
    result = subprocess.run(words, capture_output=True, text=True, cwd=cwd, env=os.environ | env, check=False)
    assert not (check and result.returncode), result.stdout + result.stderr
    return result


def files_in(root, *folders):
    paths = [path for folder in folders for path in (root / folder).rglob("*") if path.is_file()]
    return {str(path.relative_to(root)): path.read_bytes() for path in paths if "__pycache__" not in path.parts}


def examples_in(root):
    return files_in(root, "config", "systemd")


def other_python(version):
    found = run(
        "env", f"python{version}", "-c", "import sys; print(sys.executable)", check=False, PYENV_VERSION=version
    )
    return found.stdout.strip() or pytest.skip(f"python{version} is neither on PATH nor in pyenv")


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A repository of what the checkout holds now, committed or not."""
    folder = tmp_path_factory.mktemp("source")
    for name in ("monitord", "config", "systemd"):
        shutil.copytree(CHECKOUT / name, folder / name)
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(CHECKOUT / name, folder)
    git = [program("git"), "-c", "user.name=test", "-c", "user.email=test@example.org", "-c", "commit.gpgsign=false"]
    for command in (["init"], ["add", "."], ["commit", "-m", "All"]):
        run(*git, *command, cwd=folder)
    return folder


@pytest.mark.parametrize("kind", ["wheel", "sdist", "git"])
def test_an_install_runs_and_writes_out_the_examples(source, tmp_path, kind):
    package, site = f"git+file://{source}", tmp_path / "site"
    if kind != "git":
        run(sys.executable, "-m", "hatchling", "build", "--target", kind, "--directory", tmp_path / "dist", cwd=source)
        (package,) = (tmp_path / "dist").iterdir()
    offline = ["--no-index", "--no-deps", "--no-build-isolation", "--no-compile"]
    run(sys.executable, "-m", "pip", "install", *offline, "--target", site, package)

    def monitord(*arguments):
        return run(site / "bin/monitord", *arguments, PYTHONPATH=str(site)).stdout

    assert files_in(source, "monitord").items() <= files_in(site, "monitord").items()
    monitord("examples", tmp_path / "out")
    assert examples_in(tmp_path / "out") == examples_in(source) == examples_in(site / "monitord/examples")
    assert "OK" in monitord("check-config", tmp_path / "out/config/agent.yaml")


def test_examples_never_replace_an_edit_unasked(tmp_path):
    assert [run_monitord("examples", tmp_path).returncode for _ in range(2)] == [0, 0]
    (tmp_path / "config/agent.yaml").write_text("# mine\n")
    (tmp_path / "systemd/monitord-agent.service").unlink()
    edited = examples_in(tmp_path)
    refused = run_monitord("examples", tmp_path)
    assert (refused.returncode, "config/agent.yaml" in refused.stderr, examples_in(tmp_path)) == (2, True, edited)
    run_monitord("examples", tmp_path, "--force")
    assert examples_in(tmp_path) == examples_in(CHECKOUT)
    assert "cannot write" in run_monitord("examples", tmp_path / "config/agent.yaml").stderr


def test_every_imported_library_is_a_declared_dependency():
    graph = grimp.build_graph("monitord", include_external_packages=True, cache_dir=None)
    libraries = {name for name in graph.modules if not name.startswith("monitord")} - sys.stdlib_module_names
    distributions = packages_distributions()
    needed = {distributions[name][0].lower().replace("_", "-") for name in libraries}
    requirements = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]["dependencies"]
    assert needed <= {re.split("[<>=~]", requirement)[0].lower() for requirement in requirements}


@pytest.mark.parametrize("version", [agent_bundle.PYTHONS[0], THIS_PYTHON])
def test_the_agent_bundle_installs_offline_and_runs_without_numpy(tmp_path, version):
    python = sys.executable if version == THIS_PYTHON else other_python(version)
    archive = agent_bundle.build(tmp_path, platform.machine(), [version])
    run("tar", "-xzf", archive, "-C", tmp_path)
    (installer,) = tmp_path.glob("*/install.sh")
    target = tmp_path / "with space"
    run(installer, target, PYTHON=python)
    monitord = target / "bin/monitord"

    assert "memory_used_ratio" in json.loads(run(monitord, "agent", "--once").stdout)["samples"][0]["features"]
    assert "No module named 'numpy'" in run(target / "bin/python", "-c", "import numpy", check=False).stderr
    run(monitord, "examples", tmp_path / "out")
    assert examples_in(tmp_path / "out").keys() == set(agent_bundle.EXAMPLES)
    run(monitord, "check-config", tmp_path / "out/config/agent.yaml")
    assert (
        "not a whole invitation"
        in run("sh", "-c", '"$0" join --directory . </dev/null', monitord, cwd=target, check=False).stderr
    )
    assert "full install" in run(monitord, "server", "--local", check=False).stderr
    assert "set PYTHON" in run(installer, target, check=False, PYTHON="python2.1").stderr


def test_the_agents_deb_runs_on_its_own_libraries(tmp_path, monkeypatch):
    """check_debs.sh installs both packages for real."""
    monkeypatch.setitem(deb.PACKAGES, "agent", deb.PACKAGES["agent"]._replace(pythons=[THIS_PYTHON]))
    dpkg_deb = program("dpkg-deb")
    package = deb.build("agent", tmp_path, platform.machine(), "1", "test <test@example.org>")
    run(dpkg_deb, "--extract", package, tmp_path)
    unit = (tmp_path / "lib/systemd/system/monitord-agent.service").read_text()
    (launcher,) = set(re.findall(r"/(\S+/monitord) ", unit))
    script = (tmp_path / launcher).read_text().replace('"/usr/lib/', f'"{tmp_path}/usr/lib/')
    assert "memory_used_ratio" in run(sys.executable, "-IS", "-c", script, "agent", "--once").stdout


def test_the_chart_has_the_version_of_the_release():
    chart = yaml.safe_load((CHECKOUT / "packaging/helm/monitord/Chart.yaml").read_text())
    assert chart["version"] == chart["appVersion"] == __version__
