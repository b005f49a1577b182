# Run by `python -c`, with the file of the inline source as its first argument.
# It leaves no name, argument or traceback entry of its own behind.
def _load() -> object:
    import sys

    del globals()["_load"]
    path = sys.argv.pop(1)
    with open(path, encoding="utf-8") as file:
        source = file.read()
    if sys.version_info >= (3, 14) and source.lstrip("\n").startswith((" ", "\t")):  # as -c does there
        source = __import__("textwrap").dedent(source)
    return compile(source, path, "exec")


try:
    exec(_load())  # type: ignore[arg-type]
except BaseException as _error:
    while _error.__traceback__ and _error.__traceback__.tb_frame.f_code.co_filename == "<string>":
        _error.__traceback__ = _error.__traceback__.tb_next
    raise
