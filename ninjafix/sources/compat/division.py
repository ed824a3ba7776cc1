"""Divisions of tensors. Up to torch 1.5, one of integers truncated; now it gives floats."""

from __future__ import annotations

import re
from typing import Iterator, NamedTuple

from ninjafix.sources.functions import line_at, outer_functions, plain_code
from ninjafix.sources.includes import Unit
from ninjafix.sources.preprocessor import quote_line

_INTEGER = (
    r"\bk(?:Long|Int|Short|Char|Byte|U?Int\d+)\b|ScalarType::(?:Long|Int|Short|Char|Byte)\b"
    r"|\b(?:arg(?:max|min|sort)|nonzero|randperm)\s*\("
)
_FLOAT = r"\bk(?:Float\d*|Double|Half|BFloat16)\b|ScalarType::(?:Float|Double|Half)|type_as"
_INTEGER_POINTER = r"\s*\.\s*(?:data(?:_ptr)?|accessor)\s*<\s*(?:u?int\w*|long|short)\b"
_INSIDE = r"\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)"
_OPERAND = rf"(?:[\w:.]+|{_INSIDE})(?:{_INSIDE}|\[[^\]]*\]|\.\w+|<\w+>)*"
_DIVISION = re.compile(
    rf"(?<![\w:.])(?:(?:at|torch)::div\s*\(\s*({_OPERAND})\s*,\s*({_OPERAND})\s*\)"
    rf"|({_OPERAND})(?:\s*/=?\s*({_OPERAND})|\.div_?\s*\(\s*({_OPERAND})\s*\)))"
)
_DIVIDES = re.compile(r"/|\bdiv(_|_out)?\s*\(")
# What may name a tensor but gives none: these members, and functions that are not torch's.
_NUMBER = re.compile(
    rf"(?<![\w:.]){_OPERAND}\.(?:sizes?|strides?|numel|n?dim\w*|element_size|nbytes|get_device"
    r"|item\w*|data\w*|\w*accessor\w*)\b"
)
_OTHER_CALL = re.compile(rf"(?<![\w:.])(?!at::|torch::)[\w:]+(?:<[\w\s:]+>)?{_INSIDE}")


class Division(NamedTuple):
    evidence: str
    of_integers: bool  # as the text shows; otherwise only the running program knows


def divisions(unit: Unit) -> Iterator[Division]:
    for file in unit.own_files():
        code = plain_code(file)
        for function in outer_functions(file):
            text = code[function.parameters : function.end]
            if _DIVIDES.search(text):
                for offset, of_integers in _divisions_in(text):
                    line = line_at(file, function.parameters + offset)
                    yield Division(quote_line(file, line), of_integers)


def _divisions_in(function: str) -> Iterator[tuple[int, bool]]:
    tensors = _tensors(function)
    if not tensors:
        return
    for statement in re.finditer(r"[^;]+", function):
        if not _DIVIDES.search(statement[0]):
            continue
        # Each start is tried, since one division may be the operand of another.
        for start in re.finditer(r"(?<![\w:.])[\w(]", statement[0]):
            match = _DIVISION.match(statement[0], start.start())
            operands = [operand for operand in match.groups() if operand] if match else []
            if any(_has_tensor(operand, tensors) for operand in operands):
                at = statement.start() + start.start()
                yield at, all(_is_integer(each, function, at, tensors) for each in operands)
        if named := re.search(r"\bdiv_out\s*\(", statement[0]):
            yield statement.start() + named.start(), False


def _tensors(function: str) -> set[str]:
    """The names of the variables that are tensors, or may be."""
    names = set(re.findall(r"\b(?:Tensor|Variable)\b[\s&>]*(?:const[\s&]*)?(\w+)", function))
    for name, value in re.findall(r"\bauto\b[\s&]*(\w+)\s*=([^;]*)", function):
        if _has_tensor(value, names):
            names.add(name)
    return names


def _has_tensor(expression: str, tensors: set[str]) -> bool:
    expression = _NUMBER.sub("", _OTHER_CALL.sub("", expression))
    names = re.findall(r"(?<![\w.])\w+", expression)
    is_made = re.search(r"\b(at|torch)::(?!cuda|ceil_div)[a-z]\w*\s*\(", expression)
    return bool(is_made) or not tensors.isdisjoint(names)


def _is_integer(operand: str, function: str, at: int, tensors: set[str]) -> bool:
    name = re.split(r"\W", operand.lstrip("("))[0]
    values = re.findall(rf"(?<![\w.]){name}\s*=(?!=)([^;]*);", function[:at])
    if not _has_tensor(operand, tensors):
        is_declared = re.search(rf"\b(u?int\w*|long|size_t)\s+{name}\b", function)
        return bool(operand.isdecimal() or _NUMBER.match(operand) or is_declared)
    types = re.findall(f"({_INTEGER})|{_FLOAT}|\\d\\.", "".join(values[-1:]) + operand)
    if types:
        return bool(types[-1])
    return bool(re.search(rf"(?<![\w.]){name}{_INTEGER_POINTER}", function))
