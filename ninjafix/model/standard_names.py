"""Which standard header declares which name. Backups store the headers: never rename one."""

import re

# Code may use these with or without `std::`.
_C_NAMES = {
    "cstdint": r"u?int(_least|_fast)?(8|16|32|64|ptr|max)_t|(U?INT(\d+|PTR)|SIZE)_(MIN|MAX|C)",
    "cfloat": r"(FLT|L?DBL)_(MIN|MAX|EPSILON)",
    "climits": r"(U?(CHAR|SHRT|INT|L?LONG)|SCHAR)_(MIN|MAX)|CHAR_BIT",
    "cstddef": r"size_t|ptrdiff_t|nullptr_t|offsetof",
    "cstdio": r"(f|s|sn)?printf|FILE|stderr|stdout|fflush|fopen|puts",
    "cstdlib": r"malloc|calloc|free|exit|abort|getenv|atoi|rand|EXIT_(SUCCESS|FAILURE)",
    "cstring": r"mem(cpy|set|cmp|move)|str(len|n?cmp|n?cpy|error)",
    "cassert": r"assert",
    "cmath": r"(sqrt|pow|exp|log2?|floor|ceil|fabs|round|sin|cos|tanh)f?|is(nan|inf|finite)"
    r"|M_PI|INFINITY|NAN",
}
_CXX_NAMES = {
    "algorithm": r"(stable_)?sort|find(_if)?|(min|max)(_element)?|(all|any|none)_of|fill(_n)?"
    r"|clamp|copy|transform|reverse",
    "array": r"array",
    "atomic": r"atomic",
    "chrono": r"chrono",
    "functional": r"function|bind",
    "iostream": r"cout|cerr|endl",
    "limits": r"numeric_limits",
    "map": r"map",
    "memory": r"(unique|shared|weak)_ptr|make_(unique|shared)",
    "mutex": r"mutex|lock_guard|unique_lock|call_once|once_flag",
    "numeric": r"accumulate|iota|partial_sum",
    "optional": r"(make_)?optional|nullopt",
    "set": r"set",
    "sstream": r"[io]?stringstream",
    "stdexcept": r"(runtime|logic|length)_error|invalid_argument|out_of_range",
    "string": r"(to_)?string|stoi",
    "string_view": r"string_view",
    "thread": r"(this_)?thread",
    "tuple": r"(make_)?tuple|tie",
    "unordered_map": r"unordered_map",
    "unordered_set": r"unordered_set",
    "utility": r"exchange|(make_)?pair|move|forward|swap",
    "variant": r"variant",
    "vector": r"vector",
}
STANDARD_NAMES = {**_C_NAMES, **_CXX_NAMES}
C_HEADERS = {header: f"{header[1:]}.h" for header in _C_NAMES}  # the equivalents for a C file
# With only the C++ header, an unqualified abs(-0.5f) is C's abs(int), and sqrt(float) a double.
FLOAT_OVERLOADS = {"cmath": "math.h", "cstdlib": "stdlib.h"}
ANY_STANDARD_NAME = (
    f"(std::|::)?({'|'.join(_C_NAMES.values())})|std::({'|'.join(_CXX_NAMES.values())})"
)


def standard_header(name: str) -> str:
    """Return the header that declares a name such as `std::sort`, or "" if none is known."""
    bare = name.rpartition("::")[2]
    return next((h for h, names in STANDARD_NAMES.items() if re.fullmatch(names, bare)), "")
