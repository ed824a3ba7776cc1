"""How shells and tools say, in several languages, that a file or a program is absent."""

from __future__ import annotations

NO_FILE = (
    "No such file or directory",
    "没有那个文件或目录",
    "沒有此一檔案或目錄",
    "そのようなファイルやディレクトリはありません",
    "그런 파일이나 디렉터리가 없습니다",
    "Нет такого файла или каталога",
    "Datei oder Verzeichnis nicht gefunden",
    "Aucun fichier ou dossier de ce",
    "No existe el <=(?:archivo|fichero)> o el directorio",
    "Arquivo ou diretório inexistente",
    "File o directory non esistente",
    "Nie ma takiego pliku ani katalogu",
)
_NO_WINDOWS_COMMAND = ("不是内部或外部命令", "no se reconoce", "não é reconhecido", "не является")
_NO_COMMAND = ("not found", "command not found", "未找到命令", *NO_FILE[:2])


def absent_program(program: str) -> list[str]:
    """Return the ways in which shells and Python report a missing program."""
    path = r"<=(?:[^']{0,200}?[/\\-])?>"
    return [
        f"No such file or directory: <='>{path}{program}<=(?:\\.exe)?'>",
        f"unable to execute <='>{path}{program}<='>",
        f"command <='>{path}{program}<=(?:\\.exe)?'> failed: <=No>",
        *(f"<=[:/-]>{program}: {phrase}" for phrase in _NO_COMMAND),
        f"Command '{program}' not found",
        f"command not found: {program}<=(?![_.-])>",
        f"Unknown command: {program}<=(?![_.-])>",
        f"The program '{program}' is currently not installed",
        *absent_in_windows(program),
    ]


def absent_in_windows(program: str) -> list[str]:
    return [
        f"<=['/\\\\]>{program}<=(?:\\.exe)?'> is not recognized as",
        f"无法将'{program}'项识别为",
        f"Der Befehl '{program}' ist entweder falsch",
        f"Die Benennung '{program}' wurde nicht",
        *(f"<='>{program}<=(?:\\.exe)?'> {phrase}" for phrase in _NO_WINDOWS_COMMAND),
    ]
