"""Makes the text of cluster files for tests."""

GIB = 1 << 30
EXACT = 'overhead = "0us"\nlatency = "0us"\n'


def leaves(count, hosts, nic="80Gbit/s", uplink="80Gbit/s", head=EXACT):
    """Returns `count` leaves with one link each to a spine, and with the hosts h0, h1 and so on."""
    text = head
    for leaf in range(count):
        names = f"h[{leaf * hosts}-{(leaf + 1) * hosts - 1}]"
        text += f'[[hosts]]\nnames = "{names}"\nswitch = "leaf{leaf}"\nbandwidth = "{nic}"\n'
        text += f'[[links]]\nbetween = ["leaf{leaf}", "spine"]\nbandwidth = "{uplink}"\n'
    return text


def shaped(hosts, head=EXACT, each="", **shape):
    keys = "".join(f"{key} = {value!r}\n" for key, value in shape.items())
    block = f'[[hosts]]\nnames = "h[0-{hosts - 1}]"\nbandwidth = "80Gbit/s"\n{each}\n'
    return f"{head}[fabric]\n{keys}{block}"


STORAGE = """
[[hosts]]
names = "client"
switch = "leaf0"
bandwidth = "80Gbit/s"
ranks = 0
[[hosts]]
names = "store"
switch = "leaf1"
bandwidth = "80Gbit/s"
ranks = 0
[[traffic]]
name = "checkpoint"
from = "client"
to = "store"
"""
