"""Does what each page of the manual says, and checks their links.

A page's `sh` blocks are one script. A block of Rust with a `main` is saved as `src/main.rs`, and one of Python as
`train.py`. A `text` block straight after a command is its output, whose figures differ from run to run.
"""

import os
import re
import shlex
import signal
import subprocess
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import pytest
from programs import ROOT, TIMEOUT_SECONDS, cargo, record_example

PAGES = ["README.md", *(f"docs/{page.name}" for page in sorted(ROOT.glob("docs/*.md")))]
REFERENCE = [f"docs/reference/{page.name}" for page in sorted(ROOT.glob("docs/reference/*"))]
ALL_PAGES = [*PAGES, "CHANGELOG.md", *REFERENCE]
FENCE = re.compile(r"^```(\w+).*\n((?s:.*?))^```\n", re.MULTILINE)
# `.ci/run` has run that already.
TEST_COMMAND = "cargo test --workspace\n"
END_OF_BLOCK = "-- end of a block --"


@dataclass
class Block:
    script: str
    shown_output: str = ""


def saving(path: str, text: str) -> Block:
    return Block(f"printf %s {shlex.quote(text)} >{path}\n")


def blocks_of(page: str) -> list[Block]:
    text = (ROOT / page).read_text()
    blocks: list[Block] = []
    end_of_last = 0
    for fence in FENCE.finditer(text):
        language, body = fence.groups()
        if language == "sh":
            blocks.append(Block(body.replace(TEST_COMMAND, "")))
        elif language == "text" and text[end_of_last : fence.start()] == "\n":
            blocks[-1].shown_output = body
        elif language == "python":
            blocks.append(saving("train.py", body))
        # `.ci/install` runs the README's program.
        elif language == "rust" and "fn main" in body and page != "README.md":
            blocks.append(saving("src/main.rs", body))
        end_of_last = fence.end()
    return blocks


@pytest.fixture(scope="module")
def environment(tmp_path_factory: pytest.TempPathFactory) -> dict[str, str]:
    installed = tmp_path_factory.mktemp("installed")
    cargo("install", "--locked", "--path=.", "--features=cli", "--root", installed)
    return os.environ | {
        "CHECKOUT": str(ROOT),
        "PATH": f"{installed / 'bin'}{os.pathsep}{os.environ['PATH']}",
        "CARGO_INSTALL_ROOT": str(installed),
        # The pages' crates share what they depend on.
        "CARGO_BUILD_BUILD_DIR": str(ROOT / "target"),
        # This may be a container.
        "TRACEME_STACKS": "signals",
    }


def outputs_of(blocks: list[Block], directory: Path, environment: dict[str, str], log: Path) -> list[str]:
    script = "".join(f"{block.script}echo {END_OF_BLOCK}\n" for block in blocks)
    with log.open("a") as printed:
        shell = subprocess.Popen(
            ["bash", "-ec", script], cwd=directory, env=environment, stdout=printed, stderr=printed, process_group=0
        )
    try:
        status = shell.wait(TIMEOUT_SECONDS)
    finally:
        # A page may leave its program running.
        with suppress(ProcessLookupError):
            os.killpg(shell.pid, signal.SIGKILL)
    print(log.read_text())
    assert status == 0
    return log.read_text().split(END_OF_BLOCK)


def names_in(output: str) -> set[str]:
    """The first word of each line, where tables have their headings and names, and what its first sentence quotes."""
    names = set()
    for line in output.splitlines():
        names.update(re.findall(r"^ *([A-Za-z_]{2,})\b", line))
        names.update(re.findall(r'"([^"]+?)[ \d]*"', line.split(". ")[0]))
    # Python's own functions differ between versions of JAX.
    return {name for name in names if not name.startswith("$")}


@pytest.mark.parametrize("page", PAGES)
def test_a_reader_can_follow(page: str, environment: dict[str, str], tmp_path: Path) -> None:
    blocks = blocks_of(page)
    assert any(block.shown_output for block in blocks)
    outputs = outputs_of(blocks, ROOT if page == "README.md" else tmp_path, environment, tmp_path / "log")
    for block, output in zip(blocks, outputs[:-1], strict=True):
        missing = [name for name in names_in(block.shown_output) if name not in output]
        assert missing == [], block.script


@pytest.mark.parametrize("page", [page for page in REFERENCE if blocks_of(page)])
def test_the_commands_of_the_reference_succeed(page: str, environment: dict[str, str], tmp_path: Path) -> None:
    record_example(tmp_path / "logs", "--steps", "30")
    recording = Block('cargo run --manifest-path "$CHECKOUT/Cargo.toml" --example causes -- --save run.xplane.pb\n')
    blocks = [recording, *blocks_of(page)]
    assert len(outputs_of(blocks, tmp_path, environment, tmp_path / "log")[:-1]) == len(blocks)


def anchors_of(page: Path) -> set[str]:
    headings = re.findall(r"^#+ (.*)", FENCE.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", ALL_PAGES)
def test_links_lead_somewhere(page: str) -> None:
    path = ROOT / page
    broken = []
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", path.read_text()):
        target = path.parent / file if file else path
        if not target.exists() or (anchor and anchor not in anchors_of(target)):
            broken.append(f"{file}#{anchor}")
    assert broken == []
