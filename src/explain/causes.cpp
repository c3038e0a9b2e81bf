#include "explain/causes.hpp"

#include <algorithm>
#include <array>
#include <stdexcept>

namespace ringway::explain {
namespace {

constexpr std::string_view kEstimate = "estimate";

constexpr Effect of_expected(double low, double high, std::string_view source) {
  return {low, high, Effect::Unit::of_expected, source};
}

constexpr std::string_view kTraceTheBenchmark =
    "Run `ringway bench --trace DIR`, and then `ringway explain DIR`.";
constexpr std::string_view kCheckTheHostLink =
    "On {first_host}, check the link's rate with `ethtool DEVICE` or `ibstat`, and look for a rate "
    "limit with `tc qdisc`.";
constexpr std::string_view kRepairTheHostLink =
    "Repair the link, or exclude its host from the job.";
constexpr std::string_view kSharedLinkTitle = "The bottleneck is the shared link {link}";
constexpr std::string_view kCheckTheSwitch =
    "Check the switch's port counters for the link's rate, errors and background traffic.";
constexpr std::string_view kRelieveTheSharedLink =
    "Reorder the hosts with `ringway plan`, move background traffic, or add uplinks.";

constexpr auto kCauses = std::to_array<CauseInfo>({
    // Benchmarks of NCCL, between hosts.
    {.cause = Cause::sockets,
     .name = "sockets",
     .title = "NCCL fell back to TCP sockets",
     .confirm = "Run with NCCL_DEBUG=INFO, and look for 'Using network Socket'.",
     .change = "Give the job access to the RDMA devices, and install the verbs library or the "
               "network plugin.",
     .effect = Effect{0.01, 8, Effect::Unit::gigabytes_per_host,
                      "estimate; logs published by ALCF and CSCS show 3.1 and 5.4 GB/s"}},
    {.cause = Cause::gpudirect_off,
     .name = "gpudirect-off",
     .title = "GPUDirect RDMA is off",
     .confirm = "Run with NCCL_DEBUG=INFO, and look for 'via NET' lines without GDRDMA.",
     .change = "Load the nvidia_peermem module. If the path from GPU to NIC crosses a CPU, set "
               "NCCL_NET_GDR_LEVEL=PHB.",
     .effect = of_expected(
         0.05, 0.5, "estimate; one report in NCCL's issue tracker fell from 180 to 10 GB/s")},
    {.cause = Cause::one_nic,
     .name = "one-nic",
     .title = "Only one NIC, or a few, carry the traffic",
     .confirm = "Run with NCCL_DEBUG=INFO, and compare the 'NET/IB : Using' line with `ibstat`.",
     .change = "Bring every port up, pass all ports to the container, and check NCCL_IB_HCA.",
     .effect = Effect{0.7, 1, Effect::Unit::of_one_nic, kEstimate}},
    {.cause = Cause::few_channels,
     .name = "few-channels",
     .title = "NCCL gives a pair of ranks too few channels to fill a NIC",
     .confirm = "Run with NCCL_NCHANNELS_PER_NET_PEER=8, and see whether the test is faster.",
     .change = "Set NCCL_NCHANNELS_PER_NET_PEER=8 and NCCL_P2P_NET_CHUNKSIZE=524288 for jobs that "
               "use send and receive.",
     .effect = of_expected(0.2, 0.75, kEstimate)},
    {.cause = Cause::slow_link,
     .name = "slow-link",
     .title = "One slow port, cable or slot delays all ranks",
     .confirm = "On every host, run `ibstat | grep Rate` and `lspci -vv | grep downgraded`.",
     .change = "Test the hosts in pairs, give all the logs to `ringway explain`, and repair the "
               "host that it names.",
     .effect = of_expected(0.25, 0.75, kEstimate)},
    {.cause = Cause::congested_spine,
     .name = "congested-spine",
     .title = "The spine is congested or oversubscribed",
     .confirm = "Run the test on hosts under one leaf switch, and see whether it is healthy there.",
     .change = "Reorder the hosts with `ringway plan`, and try NCCL_IB_QPS_PER_CONNECTION=4.",
     .effect = of_expected(0.3, 0.75, kEstimate)},
    {.cause = Cause::nvlink_domain_off,
     .name = "nvlink-domain-off",
     .title = "NVLink between the hosts is not in use",
     .confirm = "Run with NCCL_DEBUG=INFO, and look for 'MNNVL 0'. Also run `nvidia-imex-ctl -N`.",
     .change = "Start the IMEX service, and keep the job in one rack. If NVLink does not join "
               "these hosts, pass --domain 1.",
     .effect = of_expected(0.05, 0.5, kEstimate)},

    // Benchmarks of NCCL, inside a host.
    {.cause = Cause::p2p_off,
     .name = "p2p-off",
     .title = "Peer-to-peer is off, so data goes through host memory",
     .confirm =
         "`nvidia-smi topo -p2p r` should show OK. With NCCL_DEBUG=INFO, look for 'via SHM'.",
     .change = "Unset NCCL_P2P_DISABLE, and let one container see all GPUs.",
     .effect = of_expected(0.01, 0.15, kEstimate)},
    {.cause = Cause::p2p_off_without_nvlink,
     .name = "p2p-off",
     .title = "Peer-to-peer is off, so data goes through host memory",
     .confirm =
         "`nvidia-smi topo -p2p r` should show OK. With NCCL_DEBUG=INFO, look for 'via SHM'.",
     .change = "Unset NCCL_P2P_DISABLE, and let one container see all GPUs.",
     .effect = of_expected(0.15, 0.75, kEstimate)},
    {.cause = Cause::nvlink_down,
     .name = "gpu-link-down",
     .title = "Some NVLinks are down",
     .confirm = "Run `nvidia-smi nvlink --status`, and look for an inactive link.",
     .change = "Restart the host and its fabric manager. If a link stays down, have the board "
               "repaired.",
     .effect = of_expected(0.05, 0.75, kEstimate)},
    {.cause = Cause::xgmi_link_down,
     .name = "gpu-link-down",
     .title = "An xGMI link is down",
     .confirm = "Run `amd-smi xgmi`, and look for a link that is down or slow.",
     .change = "Restart the host. If the link stays down, have the board repaired.",
     .effect = of_expected(0.05, 0.75, kEstimate)},
    {.cause = Cause::narrow_slot,
     .name = "narrow-slot",
     .title = "A GPU's PCIe slot is narrow or of an older generation",
     .confirm = "During the test, run `nvidia-smi -q | grep -A6 'GPU Link Info'`.",
     .change = "Move or reseat the GPU, so that it has 16 PCIe lanes.",
     .effect = of_expected(0.06, 0.55, kEstimate)},
    {.cause = Cause::busy_gpu,
     .name = "busy-gpu",
     .title = "A GPU is throttled, or has other work",
     .confirm = "During the test, run `nvidia-smi -q -d PERFORMANCE,PIDS`.",
     .change = "Stop the other work, or fix the power limit or the cooling.",
     .effect = of_expected(0.4, 0.75, kEstimate)},

    // Benchmarks, anywhere.
    {.cause = Cause::acs,
     .name = "acs",
     .title = "PCIe ACS sends peer traffic through the CPU",
     .confirm = "Run `sudo lspci -vvv | grep ACSCtl`, and look for SrcValid+.",
     .change = "On bare metal, turn ACS off. In a VM, keep ACS on and enable ATS in the NICs.",
     .effect = of_expected(0.25, 0.6,
                           "estimate; reports in the issue trackers of NCCL and nccl-tests show 27 "
                           "of 48 GB/s, and a VM at a quarter of bare metal")},
    {.cause = Cause::variable,
     .name = "variable",
     .title = "{variable} overrides NCCL's own choice",
     .confirm = "Run without {variable}, and see whether the test is faster.",
     .change = "Unset {variable}, in the environment and in /etc/nccl.conf."},
    {.cause = Cause::interference,
     .name = "interference",
     .title = "Another job uses the GPUs or the network",
     .confirm = "Run `nvidia-smi` on each host, and look for other processes.",
     .change = "Run the test on idle hosts, with -n 100."},

    // Benchmarks of Ringway itself.
    {.cause = Cause::ringway_slow_link,
     .name = "slow-link",
     .title = "One slow port, cable or slot delays all ranks",
     .confirm = kTraceTheBenchmark,
     .change = "Test the hosts in pairs, give all the logs to `ringway explain`, and repair the "
               "host that it names.",
     .effect = of_expected(0.01, 0.75, kEstimate)},
    {.cause = Cause::ringway_congested_spine,
     .name = "congested-spine",
     .title = "The spine is congested or oversubscribed",
     .confirm = kTraceTheBenchmark,
     .change = "Describe the fabric in a cluster file. Then set RINGWAY_CLUSTER, or reorder the "
               "hosts with `ringway plan`.",
     .effect = of_expected(0.2, 0.75, kEstimate)},
    {.cause = Cause::ringway_tcp,
     .name = "sockets",
     .title = "One CPU core limits each TCP connection",
     .confirm = "Run `top`, and see whether the ranks spend their time in the kernel.",
     .change = "Set RINGWAY_TRANSPORT=ucx, or raise RINGWAY_CONNECTIONS.",
     .effect = Effect{1, 5, Effect::Unit::gigabytes_per_host, kEstimate}},

    // Improvements for a benchmark that has no fault.
    {.cause = Cause::algorithm,
     .name = "algorithm",
     .title = "The result matches the {used} algorithm, but {faster} would be faster",
     .confirm = "Run with NCCL_DEBUG=INFO NCCL_DEBUG_SUBSYS=TUNING to see which algorithm runs.",
     .change = "Try NCCL_ALGO={value}."},
    {.cause = Cause::nvls_unused,
     .name = "algorithm",
     .title = "The result matches the {used} algorithm, but nvls would be faster",
     .confirm = "Run with NCCL_DEBUG=INFO NCCL_DEBUG_SUBSYS=TUNING to see which algorithm runs.",
     .change = "Unset NCCL_ALGO and NCCL_NVLS_ENABLE, and use NCCL 2.18 or later."},
    {.cause = Cause::host_order,
     .name = "order",
     .title = "The order of the hosts does not follow the switches",
     .change = "Write a better host file with `ringway plan {cluster} ... --hostfile FILE`."},
    {.cause = Cause::background_traffic,
     .name = "traffic",
     .title = "The cluster's background traffic uses the bottleneck link too",
     .change = "Move that traffic to other links, or to another time."},

    // Node pairs. Their gain is measured in the table itself, so they need no typical effect.
    {.cause = Cause::between_groups,
     .name = "between-groups",
     .title = "The links between {groups} are slow",
     .confirm = "Check with `ibnetdiscover` or `scontrol show topology` that each group has its "
                "own switch.",
     .change = "Repair or add uplinks, or keep each job inside one group."},
    {.cause = Cause::slow_node,
     .name = "slow-node",
     .title = "{node} is in {slow_pairs}",
     .confirm = "Run `ibstat` and `nvidia-smi topo -m` on {node}, and compare with a healthy node.",
     .change = "Repair {node}, or exclude it from jobs."},
    {.cause = Cause::failing_node,
     .name = "failing-node",
     .title = "{node} gave no result",
     .confirm = "Run the test on {node} alone, with NCCL_DEBUG=WARN."},
    {.cause = Cause::ambiguous,
     .name = "ambiguous",
     .title = "{left}, {right} or the path between them is slow",
     .confirm = "Test {next_pair}. If that pair is slow, {left} is at fault. If it is fast, "
                "{right} or the path is at fault."},
    {.cause = Cause::slow_paths,
     .name = "slow-paths",
     .title = "{paths} {are} slow",
     .confirm = "Test {next_pair} again on an idle network. If the pair is still slow, its route "
                "is at fault. Otherwise background traffic was the cause.",
     .change = "Use `ibtracert` to find a link that the routes share, or enable adaptive routing."},

    // Traces. Their gain is measured in the trace itself, so they need no typical effect.
    {.cause = Cause::uneven_arrival,
     .name = "uneven-arrival",
     .title = "The ranks arrive at different times",
     .confirm = "Time the work between calls on each rank, and look for ranks that share a core.",
     .change = "Balance that work, or overlap it with non-blocking calls."},
    {.cause = Cause::late_rank,
     .name = "late-rank",
     .title = "{ranks} on {hosts} {arrive} {delay} late",
     .confirm = "Profile rank {first_rank} between calls: check its data loading, its workload and "
                "its CPU.",
     .change = "Speed up or rebalance that work. A faster network would not help."},
    {.cause = Cause::slow_host_link,
     .name = "slow-link",
     .title = "The {links} of {hosts} {are} slow",
     .confirm = kCheckTheHostLink,
     .change = kRepairTheHostLink},
    {.cause = Cause::slow_host_link_or_path,
     .name = "slow-link",
     .title = "The link of {hosts}, or another link on the same route, is slow",
     .confirm = kCheckTheHostLink,
     .change = kRepairTheHostLink},
    {.cause = Cause::slow_link_between_hosts,
     .name = "slow-link",
     .title = "A link between {first_host} and {last_host} is slow",
     .confirm =
         "Run `ringway bench sendrecv` on {first_host} and on {last_host}, each with a third host.",
     .change = kRepairTheHostLink},
    {.cause = Cause::unnamed_shared_link,
     .name = "shared-cut",
     .title = "The bottleneck is a shared link {place}",
     .confirm =
         "Add --cluster FILE to identify the link. Then read the port counters of its switch.",
     .change = kRelieveTheSharedLink},
    {.cause = Cause::full_shared_link,
     .name = "shared-cut",
     .title = kSharedLinkTitle,
     .confirm = kCheckTheSwitch,
     .change = kRelieveTheSharedLink},
    {.cause = Cause::degraded_shared_link,
     .name = "shared-cut",
     .title = kSharedLinkTitle,
     .confirm = kCheckTheSwitch,
     .change = "Repair the link, or move any background traffic that is not in the cluster file."},
    {.cause = Cause::predicted_shared_link,
     .name = "shared-cut",
     .title = kSharedLinkTitle,
     .change = "Add uplinks. Reordering the hosts would gain little."},
    {.cause = Cause::alternative_shared_link,
     .name = "shared-cut",
     .title = "The bottleneck may instead be a shared link: {links}",
     .confirm = kCheckTheSwitch},
    {.cause = Cause::slow_network,
     .name = "slow-network",
     .title = "All links are slower than the cluster file says",
     .confirm = "Run `iperf3` between two hosts. If it is also slow, the network is slow or the "
                "cluster file is wrong. Otherwise look for a busy CPU.",
     .change = "Select the fast interface with RINGWAY_INTERFACES, or raise RINGWAY_CONNECTIONS."},
    {.cause = Cause::failed_call,
     .name = "failed-call",
     .title = "Call {sequence} ({collective} of {size}) failed after {time}{detail}",
     .confirm = "Read the job's error message, which names the rank at fault and the cause."},
});

}  // namespace

const CauseInfo& cause_info(Cause cause) {
  const auto* const row = std::ranges::find(kCauses, cause, &CauseInfo::cause);
  if (row == kCauses.end()) throw std::logic_error("a cause has no row in explain/causes.cpp");
  return *row;
}

}  // namespace ringway::explain
