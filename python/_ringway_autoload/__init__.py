"""Starts `ringway.torch.watch` if RINGWAY_WATCH is set, so that a job needs no change.

`import torch` loads this module in every program, through an entry point. It lies outside the
package `ringway`, so that it costs nothing and cannot fail while the variable is unset.
"""

import os
import sys


def start() -> None:
    if os.environ.get("RINGWAY_WATCH", "").lower() in ("", "0", "off", "false"):
        return
    try:
        # If the program began with `import ringway.torch`, that package is still incomplete.
        from ringway.torch._watch import watch  # noqa: PLC0415

        watch()
    except Exception as error:
        print(f"ringway: this job is not watched: {error}", file=sys.stderr)
