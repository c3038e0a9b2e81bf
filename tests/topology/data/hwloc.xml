<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE topology SYSTEM "hwloc2.dtd">
<topology version="2.0">
  <object type="Machine" nodeset="0x00000003" gp_index="1">
    <info name="Architecture" value="x86_64"/>
    <object type="Package" nodeset="0x00000001" gp_index="2">
      <info name="CPUVendor" value="AuthenticAMD"/>
      <info name="CPUFamilyNumber" value="25"/>
      <object type="Bridge" bridge_type="0-1" gp_index="3">
        <object type="Bridge" pci_busid="0000:00:01.0" pci_type="0604 [1022:1483] [0000:0000] 00" pci_link_speed="31.507692" gp_index="4">
          <object type="Bridge" pci_busid="0000:01:00.0" pci_type="0604 [10b5:8747] [0000:0000] 00" pci_link_speed="31.507692" gp_index="5">
            <object type="Bridge" pci_busid="0000:02:00.0" pci_type="0604 [10b5:8747] [0000:0000] 00" pci_link_speed="31.507692" gp_index="6">
              <object type="PCIDev" pci_busid="0000:03:00.0" pci_type="0302 [10de:0001] [0000:0000] 00" pci_link_speed="31.507692" gp_index="7">
                <object type="OSDev" name="nvml1" gp_index="8">
                  <info name="GPUModel" value="NVIDIA A100-SXM4-80GB"/>
                </object>
              </object>
            </object>
            <object type="Bridge" pci_busid="0000:02:01.0" pci_type="0604 [10b5:8747] [0000:0000] 00" pci_link_speed="31.507692" gp_index="9">
              <object type="PCIDev" pci_busid="0000:04:00.0" pci_type="0207 [15b3:101b] [0000:0000] 00" pci_link_speed="15.753846" gp_index="10">
                <object type="OSDev" name="ib0" gp_index="11"/>
                <object type="OSDev" name="mlx5_0" gp_index="12">
                  <info name="NodeGUID" value="0000:0000:0000:0001"/>
                  <info name="Port1State" value="4"/>
                  <info name="Port2State" value="1"/>
                </object>
              </object>
            </object>
          </object>
        </object>
        <object type="PCIDev" pci_busid="0000:00:02.0" pci_type="0300 [1a03:2000] [0000:0000] 00" gp_index="13"/>
      </object>
    </object>
    <object type="Package" nodeset="0x00000002" gp_index="14">
      <object type="Bridge" bridge_type="0-1" gp_index="15">
        <object type="Bridge" pci_busid="0000:80:01.0" pci_type="0604 [1022:1483] [0000:0000] 00" pci_link_speed="31.507692" gp_index="16">
          <object type="PCIDev" pci_busid="0000:81:00.0" pci_type="0302 [10de:20b2] [0000:0000] 00" pci_link_speed="31.507692" gp_index="17">
            <object type="OSDev" name="nvml0" gp_index="18"/>
          </object>
        </object>
      </object>
    </object>
  </object>
  <distances2hetero nbobjs="2" kind="25" name="NVLinkBandwidth">
    <indexes length="17">OSDev:18 OSDev:8 </indexes>
    <u64values length="30">1000000 100000 100000 1000000 </u64values>
  </distances2hetero>
</topology>
