"""The README and the manual: each page's code runs from top to bottom, in a checkout after `make demo`."""

import csv
import os
import re
import runpy
import shutil
import signal
import subprocess
import sys
from collections import Counter
from contextlib import suppress
from pathlib import Path

import pytest

from examples.kafka.broker import free_ports
from examples.samples import INTERESTS
from streamw2v.config import load_config
from tests.support import cli, require

pytestmark = pytest.mark.xdist_group("docs")

ROOT = Path(__file__).parent.parent
PAGES = {page.name: page for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]}

# The only commands that are left out: they install, start these tests, or are what a fixture does.
SET_UP = {"make demo", "make test", "make kafka", "source .venv/bin/activate", "pip install '.[ray]'"}

# What a page leads its reader to expect on standard output. A daemon's first answers come while it learns.
PRINTS = {
    "README.md": r"\(100,\)(?s:.*)\b(tcp|af_unix|sock_\w+|connect\w*) ",
    "kafka.md": r"\n[1-9]\d+ vectors",
    "graphs.md": r"(design-\d+ .*\n){3}(sales-\d+ .*\n){3}",
    "clicks.md": r"((sleeping-bag|camp-stove|head-torch|rucksack) .*\n){3}",
}


def text(page):
    return PAGES[page].read_text(encoding="utf-8")


def blocks(page, *languages):
    """The page's fenced blocks as (language, code): all of them, or those in `languages`."""
    found = re.findall(r"^```(\w*)\n(.*?)^```", text(page), re.M | re.S)
    return [block for block in found if not languages or block[0] in languages]


def pages_with(*languages):
    return [page for page in PAGES if blocks(page, *languages)]


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    """A folder in which the commands of `make demo` have run. What they printed is in `printed`."""
    folder = tmp_path_factory.mktemp("demo")
    with (folder / "printed").open("w") as printed:
        for script in "samples.py", "demo.py":
            subprocess.run(
                [sys.executable, ROOT / "examples" / script], cwd=folder, stdout=printed, check=True
            )
    return folder


@pytest.fixture(scope="module")
def kafka_port():
    """The broker of `make kafka`."""
    require("java", "mvn")
    [port] = free_ports(1)
    command = [sys.executable, ROOT / "examples/kafka/broker.py", str(port)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as broker:
        try:
            assert "listening" in broker.stdout.readline()
            yield port
        finally:
            broker.terminate()


def with_ports(code, ports):
    return re.sub(rf"\b({'|'.join(ports)})\b", lambda usual: str(ports[usual[0]]), code)


def run_shell(code):
    """Run a block until a command fails, and end whatever it leaves running."""
    script = "\n".join(line for line in code.splitlines() if line.partition("#")[0].strip() not in SET_UP)
    with subprocess.Popen(["bash", "-euxo", "pipefail", "-c", script], start_new_session=True) as shell:
        try:
            assert shell.wait() == 0
        finally:
            with suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGKILL)


@pytest.mark.parametrize("page", pages_with("python", "sh"))
def test_the_code_in_a_page_runs(page, demo, tmp_path, monkeypatch, capfd, request):
    commands = "".join(code for _, code in blocks(page, "sh"))
    if "curl" in commands:
        require("curl")
    # Free ports stand in for the usual ones, where the developer's own broker or daemon may be.
    ports = dict(zip(["9092", "8642", "8643"], free_ports(3), strict=True))
    if "examples/kafka" in commands:
        ports["9092"] = request.getfixturevalue("kafka_port")
    shutil.copytree(demo, tmp_path, dirs_exist_ok=True)
    for source in *ROOT.glob("configs/*.yaml"), *ROOT.glob("examples/**/*.py"):
        copy = tmp_path / source.relative_to(ROOT)
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_text(with_ports(source.read_text(encoding="utf-8"), ports), encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    names = {"__name__": "__main__"}
    for language, code in blocks(page, "python", "sh"):
        if language == "sh":
            run_shell(with_ports(code, ports))
        else:
            exec(compile(with_ports(code, ports), page, "exec"), names)
    printed = capfd.readouterr().out
    assert re.search(PRINTS.get(page, ""), printed), printed


def test_the_demo_learns_sensible_neighbours(demo):
    assert re.search(r"exception: .*(raise|error).*\n +year: .*(month|day)", (demo / "printed").read_text())


def test_also_viewed_keeps_to_each_interest(demo, tmp_path):
    cli("train", demo / "samples/views.jsonl", "--format", "events", "--model", tmp_path)
    script = [sys.executable, ROOT / "examples/clicks/also_viewed.py", tmp_path]
    rows = list(csv.reader(subprocess.check_output(script, text=True).splitlines()))
    assert sorted(row[0] for row in rows) == sorted(item for interest in INTERESTS for item in interest)
    assert all(len(set(row)) == 4 and any(set(row) < set(each) for each in INTERESTS) for row in rows)


@pytest.mark.parametrize("page", pages_with("yaml"))
def test_the_yaml_in_a_page_fits_the_schema(page, tmp_path, monkeypatch):
    for _, code in blocks(page, "yaml"):
        for variable in re.findall(r"\$\{(\w+)\}", code):
            monkeypatch.setenv(variable, "from-the-environment")
        (tmp_path / "config.yaml").write_text(code, encoding="utf-8")
        load_config(tmp_path / "config.yaml")


@pytest.mark.parametrize("page", pages_with())
def test_no_code_hides_in_a_block_that_is_not_run(page):
    for language, code in blocks(page):
        if language not in ("python", "sh", "yaml"):
            assert language in ("text", "json", "promql"), code
            assert not re.search(r"^(streamw2v|python|curl) ", code, re.M)


def test_no_page_trains_the_model_of_another():
    users = Counter()
    for page in PAGES:
        code = "".join(code for _, code in blocks(page, "python", "sh"))
        code += "".join((ROOT / name).read_text() for name in re.findall(r"configs/\S+\.yaml", code))
        users.update(set(re.findall(r"models/[\w-]+", code)))
    assert {folder for folder, pages in users.items() if pages > 1} <= {"models/demo"}


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text(page)):
        path = PAGES[page].parent / target if target else PAGES[page]
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]


def test_the_readme_lists_every_page():
    assert [page for page in PAGES if f"(docs/{page})" not in text("README.md")] == ["README.md"]


def test_the_configuration_page_matches_the_schema():
    maker = runpy.run_path(ROOT / "docs/make_configuration.py")
    assert text("configuration.md") == maker["page"](), "run docs/make_configuration.py"
