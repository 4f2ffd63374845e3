"""Writing values into shell code so that they stay text, whatever quotes, here-documents and shells surround them."""

import re
import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise

from polyfid.errors import PolyfidError

SLOT = re.compile("\0(\\d+)\0")
VARYING = "\1"

Escape = Callable[[str], str]
# For each slot, what makes its value text for each reader in turn, starting with the last to read it.
Escapes = dict[int, list[Escape]]

_PLAIN = re.compile(r"[\w.,:+=@%/-]+")
_SHELL = re.compile(r"(ba|da|k|z|a|c|tc)?sh")
_INTERPRETER = re.compile(r"python[\d.]*|pvpython|[gmn]?awk|Rscript|node")
_OTHER_INTERPRETER = re.compile(r"perl|ruby|julia|octave(-cli)?|matlab|gnuplot|tclsh|lua")
_CODE_OPTION = re.compile(r"-[A-Za-z]{0,3}[ce]|--eval|-batch|-r")
_HERE_DOCUMENT = re.compile(r"""<<(-?)[ \t]*((?:'[^']*'|"[^"]*"|\\.|[^\s;&|<>()])+)""")
_REDIRECTION = re.compile(r"&>>?|\d*(?:<<<|<(?!<)[>&]?|>[>&|]?)")


def is_plain(text: str) -> bool:
    """Whether ``text`` is itself to any shell, with or without quotes."""
    return bool(_PLAIN.fullmatch(text))


def slot(number: int) -> str:
    return f"\0{number}\0"


def _backslashed(special: str, text: str) -> str:
    return "".join(f"\\{character}" if character in special else character for character in text)


def _in_single_quotes(text: str) -> str:
    return text.replace("'", "'\\''")


def _as_word(text: str) -> str:
    # Unquoted, a=b could be an assignment.
    return text if is_plain(text) and "=" not in text else _quoted(text)


def _quoted(text: str) -> str:
    return f"'{_in_single_quotes(text)}'"


def _only_plain(where: str, text: str) -> str:
    if text and not is_plain(text):
        raise PolyfidError(
            f'"{text}" would be read as code {where}. Pass it as an argument, or write it into a template.'
        )
    return text


def _in_here_document(end: str, expands: bool, text: str) -> str:
    if end in (line.lstrip("\t") for line in text.split("\n")):
        raise PolyfidError(f'"{text}" would end the here-document. End that with a word other than {end}.')
    return _backslashed("\\$`", text) if expands else text


def _in_string(quote: str, text: str) -> str:
    return _backslashed(f"\\{quote}", text).replace("\n", "\\n")


def _without(special: str, program: str, text: str) -> str:
    return _only_plain(f"by {program}", text) if set(special) & set(text) else text


@dataclass
class _Command:
    """One simple command, with its quotes removed: its words, and the texts on its standard input."""

    words: list[str] = field(default_factory=list)
    inputs: list[str] = field(default_factory=list)
    written: list[str] = field(default_factory=list)
    piped_from: "_Command | None" = None


class _Scanner:
    """Just enough of the shell's grammar to know what surrounds each slot."""

    def __init__(self, text: str) -> None:
        self._text, self._at = text, 0
        self.escapes: Escapes = {}
        self.commands: list[_Command] = []

    def _take(self, pattern: str | re.Pattern[str]) -> re.Match[str] | None:
        if found := re.compile(pattern).match(self._text, self._at):
            self._at = found.end()
        return found

    def _mark(self, text: str, escape: Escape) -> str:
        self.escapes |= {int(number): [escape] for number in SLOT.findall(text)}
        return text

    def script(self, *, in_brackets: bool = False) -> "_Scanner":
        command, depth, cases = self._new_command(), 0, 0
        awaited: list[tuple[_Command, re.Match[str]]] = []
        while self._at < len(self._text):
            if self._take(r"[ \t]+|\\\n"):
                continue
            if comment := self._take("#.*"):
                self._mark(comment[0], lambda text: text.replace("\n", " "))
            elif self._take(r"(?=\(\()"):
                self._arithmetic()
            elif not self._text.startswith("<<<", self._at) and (opening := self._take(_HERE_DOCUMENT)):
                awaited.append((command, opening))
            elif redirection := self._take(_REDIRECTION):
                self._take(r"[ \t]*")
                target = self._word()
                command.inputs += [target] * (redirection[0].endswith("<<<"))
                command.written += [target] * (">" in redirection[0])
            elif separator := self._take(r"\|[|&]?|[;&\n()]"):
                if separator[0] == ")" and in_brackets and not depth and not cases:
                    break
                depth = max(depth + (separator[0] == "(") - (separator[0] == ")"), 0)
                while separator[0] == "\n" and awaited:
                    self._here_document(*awaited.pop(0))
                if command.words:
                    command = self._new_command(command if separator[0] in ("|", "|&") else None)
            else:
                command.words.append(self._word())
                if set(command.words[:-1]) <= {"do", "then", "else", "{"}:
                    cases += (command.words[-1] == "case") - (command.words[-1] == "esac")
        return self

    def _new_command(self, piped_from: _Command | None = None) -> _Command:
        self.commands.append(_Command(piped_from=piped_from))
        return self.commands[-1]

    def _word(self) -> str:
        word = ""
        while self._at < len(self._text) and self._text[self._at] not in " \t\n;&|<>()":
            if quoted := self._take(r"\$'((?:\\.|[^'\\])*)'"):
                word += self._mark(quoted[1], partial(_backslashed, "\\'"))
            elif quoted := self._take("'([^']*)(')?"):
                if not quoted[2]:
                    raise PolyfidError("no closing quotation.")
                word += self._mark(quoted[1], _in_single_quotes)
            elif self._take('"'):
                word += self._expanded('"', partial(_backslashed, '\\$`"'))
            elif escaped := self._take("\\\\([^\0])"):
                word += escaped[1].strip("\n")
            elif before_redirection := self._take(f"{SLOT.pattern}(?=[<>])"):
                # Unquoted, a number here would be a descriptor.
                word += self._mark(before_redirection[0], _quoted)
            else:
                word += self._piece(_as_word)
        return word

    def _expanded(self, end: str, escape: Escape) -> str:
        """Text in which only expansions and backslashes count, up to the quote ``end`` or to the very end."""
        text = ""
        while not self._take(end or r"\Z"):
            if self._at == len(self._text):
                raise PolyfidError("no closing quotation.")
            escaped = self._take(rf"\\([\\$`\n{end}])")
            text += escaped[1].strip("\n") if escaped else self._piece(escape)
        return text

    def _piece(self, escape: Escape) -> str:
        """An expansion, a slot or a character. What an expansion gives is unknown here."""
        if self._take(r"\$(?=\(\()"):
            self._arithmetic()
        elif self._take(r"\$\("):
            self.script(in_brackets=True)
        elif inner := self._take(r"`((?:\\.|[^`\\])*)`"):
            nested = _Scanner(re.sub(r"\\([\\$`])", r"\1", inner[1])).script()
            self.escapes |= {number: [*own, partial(_backslashed, "\\$`")] for number, own in nested.escapes.items()}
            self.commands += nested.commands
        elif inner := self._take(r"\$\{[^}]*\}"):
            self._mark(inner[0], partial(_only_plain, "inside ${...}"))
        elif inner := self._take(f"[\\\\$]{SLOT.pattern}"):
            return self._mark(inner[0], partial(_only_plain, f"after {inner[0][0]}"))
        elif inner := self._take(rf"\$[A-Za-z_]\w*{SLOT.pattern}"):
            # Two backticks expand to nothing, and keep the value from lengthening the variable's name.
            return self._mark(inner[0], lambda text: f"``{escape(text)}")
        else:
            return self._mark(self._take(f"{SLOT.pattern}|(?s:.)")[0], escape)  # type: ignore[index]
        return "?"

    def _arithmetic(self) -> None:
        start, depth = self._at, 0
        while bracket := self._take("[^()]*([()])"):
            if not (depth := depth + (1 if bracket[1] == "(" else -1)):
                break
        self._mark(self._text[start : self._at], partial(_only_plain, "inside $((...))"))

    def _here_document(self, command: _Command, opening: re.Match[str]) -> None:
        end, indent = "".join(shlex.split(opening[2])), "\t*" * bool(opening[1])
        body = self._take(rf"(?ms)(.*?)(^{indent}{re.escape(end)}$\n?|\Z)")[1]  # type: ignore[index]
        escape = partial(_in_here_document, end, end == opening[2])
        if end == opening[2]:
            nested = _Scanner(body)
            command.inputs.append(nested._expanded("", escape))
            self.escapes |= nested.escapes
            self.commands += nested.commands
        else:
            command.inputs.append(self._mark(body, escape))


class ShellText:
    """Finds the escapes of slots. ``constants`` gives the values that are the author's own, and not a run's.

    One of those that stands alone where code is expected is meant as code.
    """

    def __init__(self, constants: dict[int, str]) -> None:
        self._constants = constants

    def of_script(self, script: str) -> Escapes:
        scanner = _Scanner(script).script()
        escapes = scanner.escapes
        for command in scanner.commands:
            for number, inner in self._of_code(command).items():
                escapes[number] = inner + escapes[number]
        return escapes

    def of_arguments(self, words: list[str]) -> Escapes:
        """For a program that is started with no shell around it."""
        return self._of_code(_Command(words))

    def _of_code(self, command: _Command) -> Escapes:
        """The escapes for whatever the command itself reads as code."""
        words = command.words
        for place, word in enumerate(words):
            program, rest = filled(word, self._constants).rpartition("/")[2], words[place + 1 :]
            if program == "eval" and not place:
                return self._of_scripts([" ".join(rest)])
            if program == "ssh":
                remote = _split_options(rest, "-[A-Za-z]*[BbcDEeFIiJLlmOopRSWw]")[1][1:]
                return self._of_scripts([" ".join(remote)] if remote else _piped_in(command))
            if program in ("su", "flock"):
                places = [k for k, each in enumerate(rest) if not each.startswith("-") and not each.isdigit()]
                if "-c" in rest[: places[1] if len(places) > 1 else None]:
                    return self._of_scripts(rest[rest.index("-c") + 1 :][:1])
            elif _SHELL.fullmatch(program):
                options, operands = _split_options(rest, "[-+][a-z]*[oO]|--rcfile")
                if any(re.fullmatch("-[a-z]*c[a-z]*", option) for option in options):
                    return self._of_scripts(operands[:1])
                return self._of_scripts(_piped_in(command) if not operands or "-s" in options else [])
            elif _INTERPRETER.fullmatch(program) or _OTHER_INTERPRETER.fullmatch(program):
                return self._of_programs(program, _program_texts(program, rest, command))
        if any(name.endswith((".sh", ".bash")) for name in command.written):
            return self._of_scripts(command.inputs)
        return {}

    def _is_own_code(self, text: str) -> bool:
        return bool((alone := SLOT.fullmatch(text.strip())) and int(alone[1]) in self._constants)

    def _of_scripts(self, scripts: list[str]) -> Escapes:
        escapes: Escapes = {}
        for script in scripts:
            if SLOT.search(script) and not self._is_own_code(script):
                try:
                    escapes |= self.of_script(script)
                except PolyfidError:
                    unsure = partial(_only_plain, "by the inner shell")
                    escapes |= {int(number): [unsure] for number in SLOT.findall(script)}
        return escapes

    def _of_programs(self, program: str, texts: list[str]) -> Escapes:
        escapes: Escapes = {}
        for line in (line for text in texts for line in text.split("\n")):
            for found in SLOT.finditer(line):
                unclosed = re.sub(r"""'(\\.|[^'\\])*'|"(\\.|[^"\\])*"|(['"]).*""", r"\3", line[: found.start()])[-1:]
                if unclosed in ("'", '"') and _INTERPRETER.fullmatch(program):
                    escapes[int(found[1])] = [partial(_in_string, unclosed)]
                elif unclosed in ("'", '"'):
                    escapes[int(found[1])] = [partial(_without, f"{unclosed}\\$@#`\n", program)]
                elif int(found[1]) not in self._constants:
                    escapes[int(found[1])] = [lambda text: _only_plain(f"by {program}", text.strip(" "))]
        return escapes


def _piped_in(command: _Command) -> list[str]:
    source = command.piped_from
    if source is None:
        return command.inputs
    return source.inputs + ([" ".join(source.words[1:])] if source.words[0] in ("echo", "printf") else [])


def _split_options(arguments: list[str], with_value: str) -> tuple[list[str], list[str]]:
    """The leading options, of which those that match ``with_value`` take a word, and all that follows."""
    place = 0
    while place < len(arguments) and arguments[place].startswith(("-", "+")):
        place += 1 + bool(re.fullmatch(with_value, arguments[place]))
    return arguments[:place], arguments[place:]


def _program_texts(program: str, arguments: list[str], command: _Command) -> list[str]:
    """The code that an interpreter is given in its arguments, or else on its standard input."""
    options, operands = _split_options(arguments, f"-[vFfm]|{_CODE_OPTION.pattern}")
    for option, value in pairwise(options):
        if option in ("-f", "-m"):
            return []
        if _CODE_OPTION.fullmatch(option):
            return [value]
    if program.endswith("awk"):
        return operands[:1]
    return _piped_in(command) if "-" in options or not operands else []


def filled(text: str, values: dict[int, str] | Sequence[str]) -> str:
    """``text`` with the values in its slots, and ``VARYING`` in any slot that has none."""
    known = values if isinstance(values, dict) else dict(enumerate(values))
    return SLOT.sub(lambda found: known.get(int(found[1]), VARYING), text)


def escaped(values: Sequence[str], escapes: Escapes) -> list[str]:
    texts = list(values)
    for number, steps in escapes.items():
        for step in steps:
            texts[number] = step(texts[number])
    return texts
