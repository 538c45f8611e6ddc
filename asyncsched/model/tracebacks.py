"""Reading the text of a stored traceback."""

_GROUP_MARGIN = "  | "  # of an exception group's own traceback


def exception_line(error: str) -> str:
    """The line of a traceback that names the exception: the first unindented one after the last frame."""
    lines = [line.removeprefix(_GROUP_MARGIN) for line in error.strip().splitlines()]
    frames = [number for number, line in enumerate(lines) if line.startswith('  File "')]
    rest = lines[frames[-1] :] if frames else lines
    return next((line for line in rest if line[:1].strip()), "".join(lines[-1:]))
