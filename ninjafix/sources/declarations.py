"""What one of torch's headers declares and mentions, read without a compiler.

It errs towards more names: one too many only keeps a header that could have been left out.
"""

from __future__ import annotations

import re
from typing import Iterator, NamedTuple

from ninjafix.sources.preprocessor import LITERAL, as_compiled, directives_in

WORD = re.compile(r"[A-Za-z_]\w*")

OPERATOR = "operator"

_LITERALS = re.compile(LITERAL)
_DIRECTIVES = re.compile(r"^[ \t]*#.*", re.M)
_LASTING = re.compile(r"include|define|undef|if|el|endif|pragma (push|pop)_macro")
_STATEMENT = re.compile(r"([^{};]*)([{};])")
_NAMESPACE = re.compile(r"(?:(?<!using )\bnamespace\b([\w\s:]*)|\bextern)\s*$")
_TEMPLATE = re.compile(r"\btemplate\s*<(?:[^<>]|<(?:[^<>]|<[^<>]*>)*>)*>")
_ATTRIBUTE = re.compile(r"\[\[.*?\]\]|\b(?:__attribute__|alignas|decltype)\s*\(.*?\)+", re.S)
_MACRO = re.compile(r"\b[A-Z][A-Z\d]*_[A-Z\d_]+\b(?!\s*=)(?:\s*\((?:[^()]|\([^()]*\))*\))?")
_TYPE = re.compile(r"\b(?:class|struct|union|enum)\b(?:\s+class\b|\s+struct\b)?(.*)", re.S)
# torch's namespaces already see each other's names.
_ALIAS_OF_ITSELF = re.compile(r"using\s+(?:(\w+)\s*=\s*)?(?:::)?(?:at|c10)::(?(1)\1|\w+)\s*$")
_KEYWORDS = ("static_assert", "void", "bool", "int", "const", "template")
_MEMBER = re.compile(r"(?:\.|->)\s*(?:template\s+)?\w+")
_CALL = re.compile(r"(?:(?<![\w:.>])|(?<=\bat::)|(?<=\bnative::))([A-Za-z_]\w*)\s*\(")
_INCLUDES = re.compile(r"^[ \t]*#\s*include\w*\s*<.*?>", re.M)
_DEFINES = re.compile(r"^[ \t]*#\s*define\b(?:.*\\\n)*.*", re.M)
_OPENS_TORCH = re.compile(r"\btorch\b(?!\s*::\s*\w)|(?<!using )\bnamespace\s+torch\b")
_MAY_BE_TORCHS = re.compile(r"\btorch\s*::\s*(?:template\s+)?(\w+)|(?<![\w:])(\w+)\s*\(")


class Declaration(NamedTuple):
    name: str  # "" for `using namespace`
    namespace: str  # such as "torch nn"
    parameters: str = ""  # for an operator or a specialisation, the words of its types
    is_type: bool = False


class Header(NamedTuple):
    """The fields are JSON data."""

    directives: list[tuple[str, str, bool]]  # keyword, argument, and whether it is conditional
    declarations: list[Declaration]
    macros: dict[str, str]  # each with the words of its text
    words: str  # all that its code mentions, other than members
    calls: str  # of those, the functions that could be at::'s


def read_header(path: str) -> Header:
    directives = []
    macros: dict[str, str] = {}
    code = as_compiled(path)
    for directive in directives_in(code):
        if _LASTING.match(f"{directive.keyword} {directive.argument}"):
            directives.append((directive.keyword, directive.argument, directive.conditional))
        if directive.keyword == "define":
            text = directive.argument[len(directive.macro) :]
            macros[directive.macro] = _joined(
                {*macros.get(directive.macro, "").split(), *words_in(text)}
            )
    code = _DIRECTIVES.sub("", _LITERALS.sub(" ", code))
    declarations = list(dict.fromkeys(_declarations(code)))
    return Header(
        directives, declarations, macros, _joined(words_in(code)), _joined(set(_CALL.findall(code)))
    )


def words_in(code: str) -> set[str]:
    """Return the names that code mentions, but for members."""
    return set(WORD.findall(_plain(code)))


def words_for_torch(code: str) -> set[str]:
    """Return those that may be looked up in the namespace `torch`, which `at::zeros` is not."""
    code = _plain(code)
    macros = "\n".join(_DEFINES.findall(code))
    if _OPENS_TORCH.search(code) or re.search(r"\btorch\b", macros):
        return words_in(code)
    named = {name or called for name, called in _MAY_BE_TORCHS.findall(code)}
    return named | words_in(macros)


def _plain(code: str) -> str:
    return _MEMBER.sub(" ", _LITERALS.sub(" ", _INCLUDES.sub("", code)))


def _joined(words: set[str]) -> str:
    return " ".join(sorted(words))


def _statements(code: str) -> Iterator[tuple[str, str]]:
    """Yield the text before each brace or semicolon that is not inside brackets, and that sign."""
    text = ""
    depth = 0
    for part, end in _STATEMENT.findall(code):
        text += part
        depth += part.count("(") - part.count(")")
        if depth <= 0:
            yield text, end
            text = ""
            depth = 0


def _declarations(code: str) -> Iterator[Declaration]:
    scopes: list[str | None] = []  # the name of each open namespace, and None for another brace
    is_plain_enum = False
    for text, end in _statements(code):
        if None in scopes:
            if is_plain_enum:
                namespace = " ".join(filter(None, scopes))
                yield from (Declaration(word, namespace) for word in WORD.findall(text))
            opened = None
        else:
            opened = _NAMESPACE.search(text) if end == "{" else None
            is_plain_enum = end == "{" and bool(re.search(r"\benum\b(?!\s+(class|struct))", text))
            if text.strip() and not opened:
                yield from _declared(text, end, " ".join(filter(None, scopes)))
        if end == "{":
            is_named = opened and not re.search(r"\binline\s+namespace", text)
            name = " ".join(WORD.findall(opened[1] or "")) if opened and is_named else ""
            scopes.append(name if opened else None)
        elif end == "}" and scopes:
            scopes.pop()


def _declared(statement: str, end: str, namespace: str) -> Iterator[Declaration]:
    """`statement` is at namespace scope, and `end` is the brace or semicolon after it."""
    text = _ATTRIBUTE.sub(" ", _TEMPLATE.sub(" ", statement))
    if re.search(r"\busing\s+namespace\b", text):
        yield Declaration("", namespace)
        return
    for macro in _MACRO.findall(text):  # it may declare any of its arguments
        if "(" in macro and re.search(r"DECLARE|DEFINE|MODULE", macro):
            yield from (Declaration(word, namespace) for word in WORD.findall(macro)[1:2])
    head, bracket, rest = _MACRO.sub(" ", text).partition("(")
    if re.search(r"\boperator\b", head):
        if not re.search(r"::\s*operator\b", head):
            yield Declaration(OPERATOR, namespace, _joined(set(WORD.findall(rest))))
        return
    head = head.partition("=")[0]
    of_type = None if bracket and "=" not in text[: text.find("(")] else _TYPE.search(head)
    if of_type and end == ";" and "typedef" not in head:
        return  # only a forward declaration
    if of_type and end == "{":
        name = re.split(r"(?<!:):(?!:)|\bfinal\b", of_type[1])[0]
        name, is_special, arguments = name.partition("<")
        for word in WORD.findall(name)[-1:]:
            yield Declaration(word, namespace, _joined(words_in(arguments)), not is_special)
        return
    if _ALIAS_OF_ITSELF.search(text):
        return
    named = re.search(r"(::\s*)?(\w+)\s*(?:<[^()]*>|\[.*\])?\s*$", head)
    is_members = named and named[1] and "using" not in head
    if named and not is_members and named[2] not in _KEYWORDS:
        yield Declaration(named[2], namespace)
