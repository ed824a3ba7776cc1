"""Functions that promise a value, and can reach their end without a `return`."""

from __future__ import annotations

import re

from ninjafix.sources.functions import Function, functions, line_at, partners, plain_code
from ninjafix.sources.includes import Unit
from ninjafix.sources.preprocessor import directives_of, quote_line
from ninjafix.system.cache import memoize

_NAME = re.compile(r"(?:\w+(?:<[^<>]*>)?\s*::\s*)*(?:operator\s*(?:\(\)|[^\w\s]+)|\w+)\s*\Z")
_SPECIFIER = re.compile(
    r"\b(inline|static|virtual|explicit|constexpr|friend|extern|const|__\w+__)\b|\"\s*\""
)
# A name in capitals may be a macro or a template's parameter, and so may be void.
_VALUE_TYPE = re.compile(
    r"(?:[\w>]\s*[*&]+|\b(?:vector|tuple|pair|array|optional|\w+_ptr)\s*<.*>"
    r"|\b(?!(?:void|auto|type|else|do|new|return|struct|union|typedef|operator)\b)[A-Z]*[a-z]\w*)\s*\Z",
    re.S,
)
_LEAVES = re.compile(
    r"\b(return|co_return|throw|goto|asm|__asm__)\b"
    r"|(?i:throw|abort|fatal|unreachable|panic|terminate|longjmp|not_?implemented)|RETURN\b|Py_RET|_OVERRIDE|_OVERLOAD"
    r"|\b(_?exit|__builtin_trap|THError|(?!\w*CHECK)\w*(ERROR|FAIL))\b"
    r"|(?i:assert|check|enforce)\w*\s*\(\s*(false|0)\b"
)
_LAMBDA = re.compile(r"\[[&=\w\s,]*\]\s*[({]")
_TOKEN = re.compile(r"\s*(\w+|\S)")
_FOREVER = re.compile(r"\(\s*(true|1|[^;]*;\s*;[^;]*)\s*\)")
_LABEL = re.compile(r"\s*(case\b(?:[^:]|::)*|\w+\s*):(?!:)")


def missing_return(unit: Unit) -> str:
    """Return the first line of such a function that the host runs, or ""."""
    for file in unit.own_files():
        for function in _candidates(file):
            # Reading every header's macros is slow, so only now.
            if _Flow(file, _leaving_names(unit)).reaches_end(function):
                return quote_line(file, line_at(file, function.parameters))
    return ""


@memoize
def _candidates(path: str) -> list[Function]:
    flow = _Flow(path, frozenset())
    return [each for each in functions(path) if _returns_value(each) and flow.reaches_end(each)]


def _returns_value(function: Function) -> bool:
    head = function.head
    if re.search(r"__device__|_DEVICE\b", head) and "host" not in head.lower():
        return False
    if function.trailing_type:
        return bool(_VALUE_TYPE.search(function.trailing_type))
    name = _NAME.search(head)
    if not name or name[0].strip() == "main":
        return False
    return bool(_VALUE_TYPE.search(_SPECIFIER.sub("", head[: name.start()])))


@memoize
def _leaving_names(unit: Unit) -> frozenset[str]:
    """The project's macros and functions that never come back, such as its own FATAL(...)."""
    names = set()
    for file in unit.own_files():
        for directive in directives_of(file):
            if directive.keyword == "define" and _always_leaves(directive.argument):
                names.add(directive.macro)
        names.update(re.findall(r"(?i:noreturn)[^;{(]*?(\w+)\s*\(", plain_code(file)))
    return frozenset(names)


def _always_leaves(macro: str) -> bool:
    """A macro that only checks an error has an `if` for each way out."""
    conditions = len(re.findall(r"\bif\b", macro)) - len(re.findall(r"\belse\b", macro))
    return len(_LEAVES.findall(macro)) > conditions


class _Flow:
    """Follows control through statements. Where in doubt, it takes a statement to leave."""

    def __init__(self, path: str, leaving_names: frozenset[str]) -> None:
        self.code = plain_code(path)
        self.partner = partners(path)
        self.leaving_names = leaving_names

    def reaches_end(self, function: Function) -> bool:
        body = self.code[function.start + 1 : function.end].strip()
        if not body or body.startswith("static_assert"):  # a stub, which nothing calls
            return False
        try:
            return self._statement(function.start)[0]
        except (LookupError, RecursionError):  # the branches of an #if do not balance
            return False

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
            return self._block(after, self.partner[after - 1])
        if word == "if":
            return self._either(self._condition(after)[1], "else")
        if word == "try":
            return self._either(after, "catch")
        if word in ("for", "while"):
            condition, body = self._condition(after)
            return not _FOREVER.fullmatch(condition), self._statement(body)[1]
        if word == "do":
            goes_on, end = self._statement(after)
            condition, end = self._condition(end)
            return goes_on and not _FOREVER.fullmatch(condition), end
        if word == "switch":
            body = self._condition(after)[1]
            end = self._statement(body)[1]
            words = re.findall(r"\w+", self.code[body:end])
            return "break" in words and "return" not in words, end
        return self._expression(at)

    def _block(self, at: int, end: int) -> tuple[bool, int]:
        goes_on = True
        while self._token(at)[0] != "}":
            passed, at = self._statement(at)
            goes_on = goes_on and passed
        return goes_on, end + 1

    def _condition(self, at: int) -> tuple[str, int]:
        start = self.code.find("(", at)
        end = self.partner[start] + 1
        return self.code[start:end], end

    def _either(self, at: int, keyword: str) -> tuple[bool, int]:
        goes_on, end = self._statement(at)
        word, after = self._token(end)
        if word != keyword:
            return goes_on or keyword == "else", end
        if keyword == "catch":
            other, end = self._either(self._condition(after)[1], keyword)
        else:
            other, end = self._statement(after)
        return goes_on or other, end

    def _expression(self, start: int) -> tuple[bool, int]:
        words, at = [], start
        word, after = self._token(at)
        while word not in (";", "}"):  # a macro needs no semicolon
            words.append(word)
            at = after
            if word in ("(", "{", "["):
                words += re.findall(r"\A\s*(false|0)\b", self.code[at : at + 80])  # assert(false)
                at = self.partner[at - 1] + 1
            word, after = self._token(at)
        # A `return` in a macro's arguments leaves the function, but one in a lambda does not.
        words += re.findall(r"\breturn\b", _LAMBDA.split(self.code[start:at])[0])
        leaves = _LEAVES.search(" ".join(words)) or not self.leaving_names.isdisjoint(words)
        return not leaves, after if word == ";" else at
