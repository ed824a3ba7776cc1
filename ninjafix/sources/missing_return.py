"""Functions that promise a value, and can reach their end without a `return`."""

from __future__ import annotations

import re
from typing import Callable, Mapping, Sequence

from ninjafix.sources.functions import Function, functions, line_at, partners, plain_code
from ninjafix.sources.includes import Unit
from ninjafix.sources.preprocessor import LITERAL, Directive, directives_of, nesting, quote_line
from ninjafix.system.cache import memoize

_NAME = re.compile(r"(?:\w+(?:<[^<>]*>)?\s*::\s*)*(?:operator\s*(?:\(\)|[^\w\s]+)|\w+)\s*\Z")
_SPECIFIER = re.compile(
    r"\b(inline|static|virtual|explicit|constexpr|friend|extern|const|__\w+__)\b|\"\s*\""
)
# A name in capitals may be a macro, and so may be void.
_VALUE_TYPE = re.compile(
    r"(?:[\w>]\s*[*&]+|\b(?:vector|tuple|pair|array|optional|\w+_ptr)\s*<.*>"
    r"|\b(?!(?:void|auto|type|else|do|new|return|struct|union|typedef|operator)\b)[A-Z]*[a-z]\w*)\s*\Z",
    re.S,
)
_LEAVES = re.compile(
    r"\b(return|co_return|throw|goto|asm|__asm__)\b|(?i:assert|check|enforce)\w*\s*\(\s*(false|0)\b"
)
# For a name whose definition is not at hand.
_SOUNDS_LEAVING = re.compile(
    r"(?i:throw|abort|fatal|unreachable|panic|terminate|longjmp|not_?implemented)"
    r"|RETURN$|Py_RET|_OVERRIDE|_OVERLOAD|^(_?exit|__builtin_trap|THError)$|(ERROR|FAIL|_fail)$"
)
_SOUNDS_CHECKING = re.compile(r"(?i:check|handle|unless|(\b|_)(if|on)(\b|_))|[a-z](If|On)[A-Z]")
_MACRO_HEAD = re.compile(r"\w+(\([^)]*\))?")
_DEFINE = re.compile(r"(?<![\w-])(-[DU]|--define-macro)[ =]?(\w+)(?:=(\S*))?")
_TEST = re.compile(r"(?:el)?if(?:(n)?(def) | (!)?\s*(defined\b)?)[\s(]*([A-Z]\w*)[\s)]*")
_LAMBDA = re.compile(r"\[[&=\w\s,]*\]\s*[({]")
_TOKEN = re.compile(r"\s*(\w+|\S)")
_FOREVER = re.compile(r"\(\s*(true|1|[^;]*;\s*;[^;]*)\s*\)")
_IF_CONSTEXPR = re.compile(r"\s*if\s+constexpr\b")
_ONLY_AN_ASSERT = re.compile(r"[\s{]*static_assert\b[^;]*;\s*}")
_LABEL = re.compile(r"\s*(case\b(?:[^:]|::)*|\w+\s*):(?!:)")


def missing_return(unit: Unit, arguments: Sequence[str] = ()) -> str:
    """Return the first line of such a function that the host runs, or ""."""
    last = {name: (flag, value) for flag, name, value in _DEFINE.findall(" ".join(arguments))}
    names = _Names(unit, {name: value or "1" for name, (f, value) in last.items() if f != "-U"})
    for file in unit.own_files():
        for function in _candidates(file):
            if names.let_it_end(function):
                return quote_line(file, line_at(file, function.parameters))
    return ""


@memoize
def _candidates(path: str) -> list[Function]:
    """The functions that may reach their end, depending on what the names in them mean."""
    return [
        each
        for each in functions(path)
        if _returns_value(each)
        and not _is_stub(each)
        and (_branches(each) or _Flow(_body(each), lambda name: False).reaches_end())
    ]


def _is_stub(function: Function) -> bool:
    """Nothing calls such a function."""
    statements = _body(function)[1:-1].strip()
    return not statements or statements.startswith("static_assert")


def _returns_value(function: Function) -> bool:
    head = function.head
    if re.search(r"__device__|_DEVICE\b", head) and "host" not in head.lower():
        return False
    if function.trailing_type:
        return _is_value(function.trailing_type, function.file)
    name = _NAME.search(head)
    if not name or name[0].strip() == "main":
        return False
    return _is_value(_SPECIFIER.sub("", head[: name.start()]), function.file)


def _is_value(type_name: str, path: str) -> bool:
    last_word = "".join(type_name.split()[-1:])
    return bool(_VALUE_TYPE.search(type_name)) or last_word in _types_in_capitals(path)


@memoize
def _types_in_capitals(path: str) -> list[str]:
    """Templates' parameters, mostly."""
    return re.findall(r"\b(?:class|typename)\s+([A-Z][A-Z\d_]*)\s*[,>=]", plain_code(path))


def _branches(function: Function) -> list[Directive]:
    """The #if, #elif, #else and #endif inside a function."""
    return [
        each
        for each in directives_of(function.file)
        if function.start < each.start < function.end
        and each.keyword.startswith(("if", "el", "endif"))
    ]


def _body(function: Function) -> str:
    return plain_code(function.file)[function.start : function.end + 1]


def _compiled_body(function: Function, holds: Callable[[Directive], bool | None]) -> str:
    """Return the body without the branches of #if that are known to be skipped."""
    code = plain_code(function.file)
    pieces = []
    done = function.start
    chains: list[list[bool | None]] = []  # for each open #if, whether its tests so far hold
    for directive in _branches(function):
        if not any(tests[-1] is False or True in tests[:-1] for tests in chains):
            pieces.append(code[done : directive.start])
        done = directive.end
        if nesting(directive) > 0:
            chains.append([holds(directive)])
        elif chains and nesting(directive) < 0:
            chains.pop()
        elif chains:
            chains[-1].append(holds(directive))
    return "".join(pieces) + code[done : function.end + 1]


@memoize
def _own_macros(unit: Unit) -> dict[str, list[Directive]]:
    macros: dict[str, list[Directive]] = {}
    for file, is_conditional in unit.own_files().items():
        for each in directives_of(file):
            if each.keyword in ("define", "undef"):
                directive = each._replace(conditional=each.conditional or is_conditional)
                macros.setdefault(each.macro, []).append(directive)
    return macros


@memoize
def _macros_of_all_headers(unit: Unit) -> set[str]:
    files = {include.found for include in unit.includes(lambda path: True) if include.found}
    return {d.macro for file in files for d in directives_of(file) if d.keyword == "define"}


@memoize
def _noreturn_functions(path: str) -> list[str]:
    return re.findall(r"(?i:noreturn)[^;{(]*?(\w+)\s*\(", plain_code(path))


class _Names:
    """What the macros and functions of one unit do."""

    def __init__(self, unit: Unit, defined: Mapping[str, str]) -> None:
        self.unit = unit
        self.defined = defined  # by the command line
        self.leaving: dict[str, bool] = {}

    def let_it_end(self, function: Function) -> bool:
        # Reading the libraries' macros is slow, so that only confirms.
        return all(
            _Flow(_compiled_body(function, holds), self._leaves).reaches_end()
            for holds in (self._holds, self._holds_with_libraries)
        )

    def _holds(self, directive: Directive) -> bool | None:
        """Decide a test of one macro, as if no library defined it. None means unknown."""
        test = _TEST.fullmatch(f"{directive.keyword} {directive.argument}")
        if not test:
            return None
        is_negated = bool(test[1] or test[3])
        asks_if_defined = test[2] or test[4]
        own = _own_macros(self.unit).get(test[5], [])
        if not own and test[5] not in self.defined:
            return is_negated
        if any(each.keyword == "undef" or each.conditional for each in own):
            return None
        value = own[-1].argument[len(test[5]) :].strip() if own else self.defined[test[5]]
        if asks_if_defined:
            return not is_negated
        return (value == "0") == is_negated if value.isdigit() else None

    def _holds_with_libraries(self, directive: Directive) -> bool | None:
        holds = self._holds(directive)
        name = "".join(re.findall(r"\w+", directive.argument)[-1:])
        is_assumed = name not in self.defined and name not in _own_macros(self.unit)
        if holds is not None and is_assumed and name in _macros_of_all_headers(self.unit):
            return None
        return holds

    def _leaves(self, name: str) -> bool:
        """Whether a call never comes back. The project's own macros are read, not guessed at."""
        if name not in self.leaving:
            guess = bool(_SOUNDS_LEAVING.search(name)) and not _SOUNDS_CHECKING.search(name)
            self.leaving[name] = guess  # for a macro that names itself
            if macros := _own_macros(self.unit).get(name):
                self.leaving[name] = any(self._macro_leaves(each.argument) for each in macros)
            elif any(name in _noreturn_functions(file) for file in self.unit.own_files()):
                self.leaving[name] = True
        return self.leaving[name]

    def _macro_leaves(self, definition: str) -> bool:
        body = re.sub(LITERAL, '""', _MACRO_HEAD.sub("", definition, count=1)).replace("\\", " ")
        body = re.sub(r"\A\s*\(([^?|&]*)\)\s*\Z", r"\1", body)  # (abort())
        return _Flow(f"{{{body};}}", self._leaves).reaches_end() is False


class _Flow:
    """Follows control through a block. `leaves` says if a name's call never comes back."""

    def __init__(self, code: str, leaves: Callable[[str], bool]) -> None:
        self.code = code
        self.leaves = leaves
        self.breaks = False  # whether a `break` of the innermost loop or switch was reached

    def reaches_end(self) -> bool | None:
        try:
            return self._statement(0)[0]
        except (LookupError, RecursionError):  # the brackets do not balance
            return None

    def _token(self, at: int) -> tuple[str, int]:
        match = _TOKEN.match(self.code, at)
        if not match:
            raise IndexError(at)
        return match[1], match.end()

    def _statement(self, at: int) -> tuple[bool, int]:
        """Return whether control can go on after the statement at `at`, and where that ends."""
        while label := _LABEL.match(self.code, at):
            at = label.end()
        word, after = self._token(at)
        if word == "{":
            return self._block(after, goes_on=True)
        if word == "if":
            return self._either(self._condition(after)[1], "else")
        if word == "try":
            return self._either(after, "catch")
        if word == "break":
            self.breaks = True
            return False, self._expression(at)[1]
        if word in ("for", "while", "do", "switch"):
            outer = self.breaks
            self.breaks = False
            goes_on, end = self._loop_or_switch(word, after)
            goes_on = goes_on or self.breaks
            self.breaks = outer
            return goes_on, end
        return self._expression(at)

    def _loop_or_switch(self, word: str, at: int) -> tuple[bool, int]:
        if word == "do":
            goes_on, end = self._statement(at)
            condition, end = self._condition(end)
            return goes_on and not _FOREVER.fullmatch(condition), end
        condition, body = self._condition(at)
        first, inside = self._token(body)
        if word == "switch" and first == "{":  # its cases are taken to cover every value
            return self._block(inside, goes_on=False)
        return not _FOREVER.fullmatch(condition), self._statement(body)[1]

    def _block(self, at: int, goes_on: bool) -> tuple[bool, int]:
        while self._token(at)[0] != "}":
            is_reached = goes_on or bool(_LABEL.match(self.code, at))
            breaks = self.breaks
            goes_on, at = self._statement(at)
            if not is_reached:
                goes_on = False
                self.breaks = breaks
        return goes_on, self._token(at)[1]

    def _condition(self, at: int) -> tuple[str, int]:
        start = self.code.find("(", at)
        end = partners(self.code)[start] + 1
        return self.code[start:end], end

    def _either(self, at: int, keyword: str, is_complete: bool = False) -> tuple[bool, int]:
        """`is_complete`: a chain that ends a block is taken to cover every type that is used."""
        goes_on, end = self._statement(at)
        word, after = self._token(end)
        if word != keyword:
            return goes_on or (keyword == "else" and not (is_complete and word == "}")), end
        if keyword == "catch":
            other, end = self._either(self._condition(after)[1], keyword)
        elif _ONLY_AN_ASSERT.match(self.code, after):  # the last branch of an `if constexpr`
            other = False
            end = self._statement(after)[1]
        elif _IF_CONSTEXPR.match(self.code, after):
            other, end = self._either(self._condition(after)[1], keyword, is_complete=True)
        else:
            other, end = self._statement(after)
        return goes_on or other, end

    def _expression(self, start: int) -> tuple[bool, int]:
        words = []
        at = start
        word, after = self._token(at)
        while word not in (";", "}"):  # a macro needs no semicolon
            words.append(word)
            at = after
            if word in ("(", "{", "["):
                words += re.findall(r"\A\s*(false|0)\b", self.code[at : at + 80])  # assert(false)
                at = partners(self.code)[at - 1] + 1
            word, after = self._token(at)
        # A `return` in a macro's arguments leaves the function, but one in a lambda does not.
        words += re.findall(r"\breturn\b", _LAMBDA.split(self.code[start:at])[0])
        leaves = _LEAVES.search(" ".join(words)) or any(map(self.leaves, words))
        return not leaves, after if word == ";" else at
