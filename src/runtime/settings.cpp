#include "runtime/settings.hpp"

#include <unistd.h>

#include <array>
#include <climits>
#include <cstdlib>
#include <cstring>
#include <optional>

#include "base/errors.hpp"
#include "base/names.hpp"
#include "plan/choice.hpp"

namespace ringway {
namespace {

/// An empty variable counts as unset.
std::optional<std::string> variable(const char* name) {
  const char* const value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe)
  if (value == nullptr || *value == '\0') return std::nullopt;
  return value;
}

/// An option that was set wins over the variable, which wins over what `setting` already is.
template <class Setting, class Option, class Parse>
void resolve(Setting& setting, Option option, const char* name, const Parse& parse) {
  if (option != Option{}) {
    setting = option;
  } else if (const auto text = variable(name)) {
    setting = parse(name, *text);
  }
}

template <class Value>
void resolve_word(Value& setting, Value option, const char* name) {
  if (name_of(option).empty()) {
    throw_invalid("{} is no value of the option for {}", static_cast<int>(option), name);
  }
  resolve(setting, option, name, [](std::string_view what, std::string_view text) {
    return parse_name<Value>(what, text);
  });
}

void resolve_text(std::string& setting, const char* option, const char* name) {
  resolve(setting, option, name,
          [](std::string_view /*what*/, const std::string& text) { return text; });
}

/// A program built against an older version passes fewer fields.
Options complete(const Options& given) {
  Options options;
  std::memcpy(static_cast<void*>(&options), &given, std::min(given.struct_size, sizeof options));
  return options;
}

std::string machine_name() {
  std::array<char, HOST_NAME_MAX + 1> name{};
  if (gethostname(name.data(), name.size() - 1) != 0) throw_errno("read the host name");
  return name.data();
}

struct Launcher {
  const char* rank;
  const char* size;
};

// Launchers nest, so the innermost comes first. A Slurm batch script has SLURM_PROCID even without
// srun, so only the step's own size counts as a launch.
constexpr std::array kLaunchers{
    Launcher{"RINGWAY_RANK", "RINGWAY_SIZE"}, Launcher{"RANK", "WORLD_SIZE"},
    Launcher{"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"}, Launcher{"PMI_RANK", "PMI_SIZE"},
    Launcher{"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"}};

}  // namespace

Settings Settings::from(const Options& given) {
  const Options options = complete(given);
  if (options.timeout.count() < 0 || options.timeout > std::chrono::years{1}) {
    throw_invalid("the timeout must be more than zero and at most a year");
  }
  Settings settings{.host = machine_name()};
  resolve(settings.timeout, options.timeout, "RINGWAY_TIMEOUT", parse_duration);
  resolve(settings.chunk_bytes, options.chunk_bytes, "RINGWAY_CHUNK_SIZE", parse_bytes);
  resolve(settings.payload_limit, options.payload_limit, "RINGWAY_PAYLOAD_LIMIT", parse_bytes);
  resolve_text(settings.host, options.host, "RINGWAY_HOST");
  resolve_text(settings.coordinator, options.coordinator, "RINGWAY_COORDINATOR");
  resolve_text(settings.credentials.certificate, options.certificate, "RINGWAY_CERTIFICATE");
  resolve_text(settings.credentials.key, options.key, "RINGWAY_KEY");
  resolve_text(settings.credentials.authority, options.authority, "RINGWAY_AUTHORITY");
  resolve_text(settings.nccl, options.nccl, "RINGWAY_NCCL");
  resolve_word(settings.algorithm, options.algorithm, "RINGWAY_ALGORITHM");
  resolve_word(settings.transport, options.transport, "RINGWAY_TRANSPORT");
  resolve_word(settings.reproducible, options.reproducible, "RINGWAY_REPRODUCIBLE");

  if (settings.host.size() > 255) throw_invalid("the host name is longer than 255 bytes");
  if (settings.chunk_bytes > 16 * kMiB || (settings.chunk_bytes > 0 && settings.chunk_bytes < 64)) {
    throw_invalid("the chunk size must be from 64 B to 16 MiB, not {}",
                  format_bytes(settings.chunk_bytes));
  }
  if (settings.transport == Transport::ucx) {
    throw Error(ErrorCode::unsupported, "this version has no UCX transport; use auto or tcp");
  }
  if (variable("RINGWAY_CLUSTER")) {
    throw Error(ErrorCode::unsupported, "this version cannot plan from RINGWAY_CLUSTER; unset it");
  }
  if (settings.reproducible && settings.algorithm != Algorithm::automatic &&
      !keeps_rank_order(settings.algorithm)) {
    throw_invalid(
        "the algorithm '{}' does not reduce in the order of reproducible mode; use direct, "
        "halving-doubling or auto",
        name_of(settings.algorithm));
  }
  return settings;
}

std::string Settings::shared_part() const {
  return fmt::format(
      "RINGWAY_ALGORITHM={} RINGWAY_TRANSPORT={} RINGWAY_REPRODUCIBLE={} RINGWAY_CHUNK_SIZE={} "
      "RINGWAY_PAYLOAD_LIMIT={}",
      name_of(algorithm), name_of(transport), name_of(reproducible), chunk_bytes, payload_limit);
}

std::string gpu_module(const char* usual) { return variable("RINGWAY_GPU_MODULE").value_or(usual); }

Membership Membership::from_environment() {
  const std::string address = variable("RINGWAY_ADDRESS").value_or("");
  for (const Launcher& launcher : kLaunchers) {
    const auto rank = variable(launcher.rank);
    const auto size = variable(launcher.size);
    if (!size && (!rank || &launcher == &kLaunchers.back())) continue;
    if (!rank || !size) {
      throw_invalid("{} is set but {} is not", rank ? launcher.rank : launcher.size,
                    rank ? launcher.size : launcher.rank);
    }
    const int ranks = parse_integer(launcher.size, *size, 1, kMostRanks);
    if (ranks > 1 && address.empty()) {
      throw_invalid("{} is {}, so RINGWAY_ADDRESS must give the host:port where the first listens",
                    launcher.size, ranks);
    }
    return {parse_integer(launcher.rank, *rank, 0, ranks - 1), ranks, address};
  }
  if (!address.empty())
    throw_invalid("RINGWAY_ADDRESS is set but RINGWAY_RANK and RINGWAY_SIZE are not");
  return {};
}

void Membership::check() const {
  if (size < 1 || size > kMostRanks) {
    throw_invalid("a job has from 1 to {} ranks, not {}", kMostRanks, size);
  }
  if (rank < 0 || rank >= size) throw_invalid("{} is no rank of a job of {}", rank, size);
}

}  // namespace ringway
