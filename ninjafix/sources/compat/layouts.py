"""Calls of `zeros_like`, `clone` and the like whose result must be contiguous.

Up to torch 1.4 it always was. Now it has the strides of the argument, and newer code relies on
that, so each call is judged by itself.
"""

from __future__ import annotations

import re
from typing import Iterator, NamedTuple

from ninjafix.sources.compat.age import may_be_for_1_4
from ninjafix.sources.functions import Function, line_at, outer_functions, partners, plain_code
from ninjafix.sources.includes import Unit
from ninjafix.sources.preprocessor import code_of
from ninjafix.system.cache import memoize

_NAME = re.compile(r"\b((?:zeros|ones|empty|full|rand|randn|randint)_like|clone)\s*\(")
_RECEIVER = r"\b(\w+)((?:\[[^\]]*\]|(?:\.|->)\w+\((?:[^()]|\([^()]*\))*\))*)"
_METHOD_OF = re.compile(rf"{_RECEIVER}\.\s*\Z")
_ASSIGNED = re.compile(r"(\w+)\s*(?:=\s*|[({]\s*)(?:(?:at|torch)::)?\Z")
_REORDERS = r"\b(?:t|mT|transpose|permute|movedim|swapaxes|swapdims)_?\s*\("
_POINTER = r"\s*\.\s*(?:(?:mutable_|const_)?data(?:_ptr)?)\b"
_NAMES_A_LAYOUT = re.compile(r"MemoryFormat|memory_format")
# A call that takes any layout: one of torch's, a check, or a way to return tensors.
_TAKES_ANY_LAYOUT = re.compile(
    r"(\b(at|torch|std)::[\w:]+|\b[A-Z_]*(CHECK|ASSERT)\w*|\.\s*\w+|Guard\s+\w+|\bdevice_of)\s*\Z"
)

_HEADER = """\
// Makes the results of some calls contiguous, as they were up to torch 1.4. A call is known by
// its name, its line and how deeply its file is included. All others stay as they are.
#define NINJAFIX_SECOND(first, second, ...) second
#define NINJAFIX_IF_LISTED(...) NINJAFIX_SECOND(__VA_ARGS__, , )
#define NINJAFIX_PASTE(name, depth, line) NINJAFIX_IF_LISTED(NINJAFIX_##name##_##depth##_##line)
#define NINJAFIX_AT(name, depth, line) NINJAFIX_PASTE(name, depth, line)
#define NINJAFIX_AFTER(name) NINJAFIX_AT(name, __INCLUDE_LEVEL__, __LINE__)
"""


class Site(NamedTuple):
    name: str
    file: str
    lines: range


def sites(unit: Unit, for_1_4: bool) -> list[Site]:
    """Return the calls to change. `for_1_4` means that the extension is known to be that old."""
    files = [file for file in unit.own_files() if _NAME.search(code_of(file))]
    seems_old = any(re.search(r"\.data\s*<", code_of(file)) for file in files)
    seems_old = bool(files) and (seems_old or may_be_for_1_4(unit))
    return [
        call.site
        for file in files
        for call in _calls(file)
        if call.must_be_contiguous(for_1_4, seems_old)
    ]


def header_for(unit: Unit, for_1_4: bool) -> str:
    found = sites(unit, for_1_4)
    lines = [
        f"#define {name}(...) {name}(__VA_ARGS__) NINJAFIX_AFTER(of_{name})"
        for name in sorted({site.name for site in found})
    ]
    lines += [
        f"#define NINJAFIX_of_{site.name}_{depth}_{line} , .contiguous()"
        for site in found
        for depth in unit.depths(site.file)
        for line in site.lines  # compilers differ on which line of a long call they report
    ]
    return _HEADER + "".join(f"{line}\n" for line in dict.fromkeys(lines))


@memoize
def _calls(path: str) -> list[_Call]:
    return [call for function in outer_functions(path) for call in _calls_in(function)]


def _calls_in(function: Function) -> Iterator[_Call]:
    code = plain_code(function.file)
    partner = partners(code)
    for match in _NAME.finditer(code, function.start, function.end):
        end = partner.get(match.end() - 1, match.end())
        arguments = code[match.end() : end]
        statement = re.split(r"[;{}]", code[function.start : match.start()])[-1]
        method = _METHOD_OF.search(statement)
        given = method or re.match(rf"\s*{_RECEIVER}", arguments)
        result = _ASSIGNED.search(statement[: method.start()] if method else statement)
        if given and not code[end + 1 :].lstrip().startswith(".contiguous"):
            lines = range(line_at(function.file, match.start()), line_at(function.file, end) + 1)
            yield _Call(
                Site(match[1], function.file, lines),
                tensor=given[1],
                expression=given[0] if method else arguments,
                result=result[1] if result else "",
                before=code[function.parameters : match.start()],
                after=code[end + 1 : function.end],
            )


class _Call(NamedTuple):
    site: Site
    tensor: str  # the variable that the argument starts with
    expression: str  # the whole argument
    result: str  # the variable that takes the result, if one does
    before: str  # the rest of the function
    after: str

    def must_be_contiguous(self, for_1_4: bool, seems_old: bool) -> bool:
        text = self.before + self.expression + self.after
        if not self._is_tensor or self._is_contiguous or _NAMES_A_LAYOUT.search(text):
            return False
        gives_pointer = self._result_has(rf"(\.contiguous\(\))?{_POINTER}")
        if not (gives_pointer or _is_passed_on(self.result, self.after)):
            is_viewed = self._result_has(r"\s*\.\s*view(_as)?\s*\(")
            is_ported = self._result_has(r"\s*\.\s*contiguous\b")
            return is_viewed and not is_ported and (for_1_4 or self._is_reordered)
        reads_strides = _follows(self.tensor, r"\s*\.\s*strides?\b", text)
        is_replaced = _follows(self.tensor, rf"\s*=\s*{self.tensor}\.contiguous\b", self.after)
        reads_memory = _follows(self.tensor, _POINTER, text) and not is_replaced
        expects_any_layout = _follows(self.tensor, r"\s*\.\s*contiguous\b", text)
        if reads_memory and not reads_strides:
            # One index into both tensors is right today, unless their layouts differ on purpose.
            if for_1_4:
                return self._is_reordered or expects_any_layout
            return seems_old and bool(re.search(_REORDERS, self.expression))
        if for_1_4:
            return True
        if reads_strides or _is_passed_on(self.tensor, self.after):
            return False  # the result may be indexed with the argument's strides
        return seems_old or expects_any_layout or self._is_reordered

    def _result_has(self, pattern: str) -> bool:
        return bool(re.match(pattern, self.after)) or _follows(self.result, pattern, self.after)

    @property
    def _is_tensor(self) -> bool:
        """Other classes have a clone() too."""
        if self.site.name != "clone":
            return True
        declared = rf"\b(Tensor|auto)\b[\s&]*(const[\s&]*)?{self.tensor}\b"
        return "Tensor" in self.before and bool(re.search(declared, self.before))

    @property
    def _origin(self) -> str:
        """The last statement that gave the variable its layout, and then the argument."""
        name = self.tensor
        changes = rf"(?<![\w.]){name}\s*(?:=(?!=)|\.\s*(?=\w+_\s*\(){_REORDERS})[^;]*;"
        checks = rf"CHECK_(?:\w*INPUT|\w*CONTIG\w*)\s*\(\s*{name}\b|\b{name}\.is_contiguous\(\)"
        found = re.findall(f"{changes}|{checks}", self.before)
        return "".join(found[-1:]) + self.expression

    @property
    def _is_reordered(self) -> bool:
        if re.search(_REORDERS, self._origin):
            return True
        # A variable that was made from another, as in `u = t.to(kFloat)`, has that one's strides.
        made = list(re.finditer(rf"(?<![\w.]){self.tensor}\s*=\s*(\w+\b(?!::)[^;]*)", self.before))
        if not made:
            return False
        earlier = self._replace(
            tensor=re.split(r"\W", made[-1][1])[0],
            expression=made[-1][1],
            before=self.before[: made[-1].start()],
        )
        return not earlier._is_contiguous and earlier._is_reordered

    @property
    def _is_contiguous(self) -> bool:
        since_reordered = re.split(_REORDERS, self._origin)[-1]
        made = r"contiguous|CHECK_|::(zeros|ones|empty|full|randn?|arange)\s*\("
        return bool(re.search(made, since_reordered))


def _follows(name: str, pattern: str, code: str) -> bool:
    return bool(name and re.search(rf"(?<![\w.]){name}{pattern}", code))


def _is_passed_on(name: str, code: str) -> bool:
    """Whether a variable is an argument of a function that may take its pointer."""
    if not name:
        return False
    for match in re.finditer(rf"[(,]\s*&?{name}\s*(?=[,)])", code):
        callee = _callee(code[: match.start() + 1])
        if callee and not _TAKES_ANY_LAYOUT.search(callee):
            return True
    return False


def _callee(code: str) -> str:
    """Return the text before the bracket that is still open, or "" if that is no parenthesis."""
    depth = 0
    for at in reversed(range(len(code))):
        if code[at] in ")}":
            depth += 1
        elif code[at] in "({" and depth:
            depth -= 1
        elif code[at] in "({":
            return code[max(at - 80, 0) : at] if code[at] == "(" else ""
    return ""
