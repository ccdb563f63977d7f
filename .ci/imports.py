"""Which files of a Rust crate use which. A path is followed through re-exports to the file that defines its item."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

ItemPath = tuple[str, ...]

COMMENT_OR_TEXT = re.compile(r"""//[^\n]*|\br(#*)".*?"\1|'(?:\\.|[^'\\])'|"(?:\\.|[^"\\])*\"""", re.DOTALL)
UNIT_TESTS = re.compile(r"^#\[cfg\((?:all\()?test\b.*\]\n(?:pub )?mod \w+ \{(?s:.*)", re.MULTILINE)
TEST_MODULE = re.compile(r"^#\[cfg\((?:all\()?(?:doc)?test\b.*\]\n(?:#.*\n)*(?:pub\S* )?mod (\w+);", re.MULTILINE)
USE = re.compile(r"^( *)(pub(?:\([\w :]+\))? )?use ([^;]+);", re.MULTILINE)
INLINE_PATH = re.compile(r"(?<![\w:])\w+(?:::\w+)+")
DEFINITION = re.compile(r"\b(?:struct|enum|trait|type|fn|const|static|mod|macro_rules!) (\w+)")


@dataclass
class Module:
    """One file."""

    file: Path
    code: str
    """Without comments, strings and unit tests."""
    names: dict[str, ItemPath] = field(default_factory=dict)
    """What each name that it imports stands for."""
    globs: list[ItemPath] = field(default_factory=list)
    used: list[ItemPath] = field(default_factory=list)


def leaves(tree: str) -> Iterator[tuple[ItemPath, str]]:
    """Each path of a `use`, with the name that it gets."""
    prefixes: list[ItemPath] = [()]
    for text, end in re.findall(r"([^{},]*)([{},]|$)", tree):
        path, _, alias = text.strip().partition(" as ")
        segments = prefixes[-1] + tuple(segment for segment in path.split("::") if segment)
        if end == "{":
            prefixes.append(segments)
            continue
        if path:
            segments = segments[:-1] if segments[-1] == "self" else segments
            yield segments, alias or segments[-1]
        if end == "}":
            prefixes.pop()


class Crate:
    """The modules under one `lib.rs`."""

    def __init__(self, directory: Path) -> None:
        self.modules: dict[ItemPath, Module] = {}
        self.add((), directory / "lib.rs")
        for path, module in self.modules.items():
            self.read_paths(path, module)

    def add(self, path: ItemPath, file: Path) -> None:
        text = file.read_text()
        code = UNIT_TESTS.sub("", COMMENT_OR_TEXT.sub("", text))
        self.modules[path] = Module(file, code)
        directory = file.parent if file.stem in ("lib", "mod") else file.with_suffix("")
        for name in set(re.findall(r"\bmod (\w+);", code)) - set(TEST_MODULE.findall(text)):
            flat = directory / f"{name}.rs"
            self.add((*path, name), flat if flat.exists() else directory / name / "mod.rs")

    def absolute(self, here: ItemPath, path: ItemPath) -> ItemPath | None:
        """None for a path into another crate, or one that starts from a local name."""
        if path[0] == "crate":
            return path[1:]
        if path[0] == "self":
            return here + path[1:]
        if path[0] == "super":
            return self.absolute(here[:-1], path[1:] if path[1:2] == ("super",) else ("self", *path[1:]))
        if (*here, path[0]) in self.modules:
            return here + path
        imported = self.modules[here].names.get(path[0])
        return None if imported is None else imported + path[1:]

    def read_paths(self, here: ItemPath, module: Module) -> None:
        body = USE.sub("", module.code)
        for indent, visibility, tree in USE.findall(module.code):
            for path, name in leaves(tree):
                is_own_file = indent and path[0] == "super" and "mod " in body
                target = None if is_own_file else self.absolute(here, path)
                if target is None:
                    continue
                if name == "*":
                    module.globs.append(target[:-1])
                    continue
                module.names[name] = target
                # A re-export only gives an item a path.
                if not visibility or re.search(rf"(?<!mod )\b{name}\b", body):
                    module.used.append(target)
        for text in INLINE_PATH.findall(body):
            target = self.absolute(here, tuple(text.split("::")))
            if target is not None:
                module.used.append(target)

    def definer(self, path: ItemPath) -> Module | None:
        """None for a module itself, and for an item of another crate."""
        length = max(length for length in range(len(path) + 1) if path[:length] in self.modules)
        module, rest = self.modules[path[:length]], path[length:]
        if not rest:
            return None
        if rest[0] in DEFINITION.findall(module.code):
            return module
        if rest[0] in module.names:
            return self.definer(module.names[rest[0]] + rest[1:])
        return next(filter(None, (self.definer(glob + rest) for glob in module.globs)), None)

    def uses(self) -> dict[Path, set[Path]]:
        """For each file, the others that it uses."""
        uses = {}
        for module in self.modules.values():
            definers = filter(None, map(self.definer, module.used))
            uses[module.file] = {definer.file for definer in definers} - {module.file}
        return uses
