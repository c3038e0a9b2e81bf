"""Writes descriptions of machines for the tests of topo and channels."""

INTEL = 'arch="x86_64" vendor="GenuineIntel" familyid="6" modelid="143"'
ROME = 'arch="x86_64" vendor="AuthenticAMD" familyid="143" modelid="49"'
SPEEDS = {3: "8.0 GT/s PCIe", 4: "16.0 GT/s PCIe", 5: "32.0 GT/s PCIe"}


def pci(bus, kind, inside="", generation=5, width=16):
    link = f'link_speed="{SPEEDS[generation]}" link_width="{width}"'
    return f'<pci busid="0000:{bus:02x}:00.0" class="{kind}" {link}>\n{inside}</pci>\n'


def switch(bus, *children, **link):
    return pci(bus, "0x060400", "".join(children), **link)


def gpu(dev, nvlinks=18, sm=90, more="", inside="", **link):
    if nvlinks:
        inside += f'<nvlink target="0000:f0:00.0" count="{nvlinks}" tclass="0x068000"/>\n'
    element = f'<gpu dev="{dev}" sm="{sm}" rank="{dev}" gdr="1" {more}>\n{inside}</gpu>\n'
    return pci(0x20 + dev, "0x030200", element, **link)


def nic(index, gigabits=400, ports=1, gdr=1, **link):
    nets = "".join(
        f'<net name="mlx5_{index * ports + port}" dev="{index * ports + port}" '
        f'speed="{gigabits * 1000}" port="{port + 1}" guid="{index + 1:#x}" gdr="{gdr}"/>\n'
        for port in range(ports)
    )
    return pci(0xA0 + index, "0x020700", f"<nic>\n{nets}</nic>\n", **link)


def system(*cpus, processor=INTEL, version=1):
    inside = "".join(
        f'<cpu numaid="{numa}" {processor}>\n{devices}</cpu>\n' for numa, devices in enumerate(cpus)
    )
    return f'<system version="{version}">\n{inside}</system>\n'


def hgx(gpus=None, nics=None):
    """Eight H100 with a NIC each; the arguments replace some, by index."""
    cards = {index: gpu(index) for index in range(8)} | (gpus or {})
    ports = {index: nic(index) for index in range(8)} | (nics or {})
    switches = [switch(1 + index, cards[index], ports[index]) for index in range(8)]
    return system("".join(switches[:4]), "".join(switches[4:]))
