"""The watcher's entry point. Any failure ends it with one warning."""

import json
import os
import sys

from ringway._watcher import Settings
from ringway._watcher.rank import WatchedRank
from ringway._watcher.rounds import Watcher

settings: Settings = json.loads(sys.argv[1])
rank = WatchedRank(settings)
try:
    Watcher(settings, rank).run()
except Exception as error:
    # At the end of a job, the watchers lose each other in any order.
    if not rank.ended.is_set():
        rank.say(f"ringway: rank {settings['rank']} is no longer watched: {error}")
os._exit(0)  # Destroying the communicator would wait for hosts that may be gone.
