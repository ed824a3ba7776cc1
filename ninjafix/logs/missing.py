"""Errors which say that a header, name, symbol, library or module is missing."""

# ruff: noqa: E501  (a message is easier to find on one line)

from ninjafix.logs.phrases import NO_FILE
from ninjafix.logs.signature import signatures

HEADER = "missing header"
NAME = "missing name"
SYMBOL = "missing symbol"
LIBRARY = "missing library"
MODULE = "missing module"
# For each kind, the fact that says what is missing.
WHAT = {HEADER: "header", NAME: "name", SYMBOL: "name", LIBRARY: "library", MODULE: "module"}

MISSING = [
    *signatures(
        HEADER,
        *(f"<=(?:error)?>: <header>: {phrase}" for phrase in NO_FILE),
        "error: '<header>' file not found",
        "no include path in which to search for <header=[\\w/.]{1,80}?\\.h>",
        "cannot open source file '<header=[^']{1,250}><='>",
        "C1083: <=[^:]{0,70}:'+><header=[^']{1,250}><='>",
        "error: no such file or directory: '<header>'",
    ),
    *signatures(
        NAME,
        # These come first, or the shorter forms would take the scope for the name.
        "'<name>' in namespace '<scope>' does not name a",
        "'<name>' has not been declared in <='><scope><='>",
        # g++ names nothing in these errors, but echoes the source line.
        "error: expected <=class|template>-name before '<=[{<,]>' token <=\\d{1,6}.{1,120}?><name=(?:std|thrust)::\\w{1,40}><=[{<,]>",
        "error: found ':' in nested-name-specifier, expected '::' <=\\d{1,6}enum\\w{1,80}:><name=(?:std::)?u?int\\d\\d?_t>",
        "'<name>' was not declared",
        "'<name>' has not been declared",
        "'<name>' does not name a type",
        "'<name>' undeclared (first use",
        "'<name>' is not a member of '<scope>'",
        "'<=(?:const)?(?:class|struct)><scope><=(?:'\\{aka[^}]{1,90}\\})?>' has no member named '<name>'",
        "there are no arguments to '<name>' that depend on a template parameter, so a declaration of <=.{1,80}?>' must be available",
        "<=error:.{0,60}?>'<name=std::\\w{1,30}><=<.{0,120}?>' has incomplete type",
        "<=error:.{0,20}?>'<name=std::\\w{1,30}><=<.{0,120}?>' has initializer but incomplete",
        "identifier '<name>' is undefined<=(?!indevicecode)>",
        "<=(?:namespace|class)>'<scope>' has no member <=(?:class|struct|union|enum)'+><name>'",
        "<=(?:namespace|class)>'<scope>' has no member '<name>'",
        "<=error:><name> is not a template",
        "use of undeclared identifier '<name>'",
        "unknown type name '<name>'",
        "no <=(?:member|type|template)> named '<name>' in <=(?:namespace)?>'<scope>'",
        "error: no template named '<name>'",
        "C2039: '<name>': <=[^']{0,40}'+><scope>'",
        "C2065: '<name>'",
        "C3861: '<name>'",
        "C2061: <=[^']{0,60}'+><name>'",
        "'<name>' wurde in diesem Gültigkeitsbereich nicht",
        "'<name>' ist kein Element von '<scope>'",
        "'<name>' bezeichnet keinen Typ",
        "'<name>' n'a pas été déclaré",
        "'<name>' ne nomme pas un type",
        "'<name>' no se declaró en este ámbito",
        "'<name>' 在此作用域中尚未声明",
        "'<name>' 不是一个类型名",
        "'<name>' 不是 '<scope>' 的成员",
        "нет декларации '<name>'",
    ),
    *signatures(
        SYMBOL,
        "undefined symbol: <name=\\w{1,1500}>",
        "<=\\.so:[a-z]{6,12}>symbol: <name=_Z\\w{1,1500}>",  # also when it was typed by hand
        "Symbol not found: _<name=\\w{1,1500}>",
        "symbol not found in flat namespace <=\\(?>'_<name=\\w{1,1500}>",
    ),
    *signatures(
        LIBRARY,
        *(
            f"<=[:/']><library=[\\w.+-]{{1,80}}\\.so[.\\d]{{0,12}}>: {phrase}"
            for phrase in ("cannot open shared object file", "无法打开共享对象文件")
        ),
    ),
    *signatures(
        MODULE,
        "No module named <='><module><='>",
        "cannot import name <='><module>' from <=(?:partiallyinitializedmodule)?'><parent=[\\w.]{1,80}><='>",
        "cannot import name <='><module><='>",
        "NameError: name <='><module>' is not defined",
        "<=Error:>module '<parent=[\\w.]{1,80}>' has no attribute <='><module=_C|_ext><='>",
    ),
]
