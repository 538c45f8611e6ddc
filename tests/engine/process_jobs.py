"""A job for worker processes, in a module that is quick to import."""

import os
import subprocess
import sys
import time
from pathlib import Path

from asyncsched import Context


def in_another_process(ctx: Context):
    ctx.state["runs"] = ctx.state.get("runs", 0) + 1
    match ctx.data.get("do"):
        case "raise":
            raise KeyError("from the worker")
        case "interrupt":
            raise KeyboardInterrupt
        case "print":
            print("from the job é")
            program = "import os; os.write(2, b'x' * 200_000); print('from its child', os.read(0, 1))"
            subprocess.run([sys.executable, "-c", program], check=True)
        case "die":
            os._exit(3)
        case "hang":
            Path(ctx.data["folder"], str(os.getpid())).touch()
            time.sleep(1000)
    return os.getpid()
