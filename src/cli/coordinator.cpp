// The command `ringway coordinator`: runs the server of one federated job.
#include <filesystem>
#include <memory>

#include <ringway/ringway.hpp>

#include "api/c_merge.hpp"
#include "base/errors.hpp"
#include "base/units.hpp"
#include "cli/command.hpp"
#include "os/module.hpp"

namespace ringway::cli {
namespace {

using Text = std::optional<std::string>;

struct CoordinatorFlags {
  std::string address;
  std::vector<std::string> parties, merges;
  Text certificate, key, authority, timeout;
};

NamedMerge load_merge(const std::string& text) {
  const std::size_t colon = text.rfind(':');
  if (colon == std::string::npos || colon == 0) {
    throw_invalid("--merge '{}' is not of the form LIBRARY:FUNCTION", text);
  }
  const std::string name = text.substr(colon + 1);
  try {
    void* const function = os::load_symbol(std::filesystem::absolute(text.substr(0, colon)), name);
    return {name, merge_from_c(reinterpret_cast<ringway_merge>(function), nullptr)};
  } catch (const Error& error) {
    throw_invalid("--merge: {}", error.what());
  }
}

int coordinate(const CoordinatorFlags& flags) {
  const auto if_given = [](const Text& text) { return text ? text->c_str() : nullptr; };
  Options options{.certificate = if_given(flags.certificate),
                  .key = if_given(flags.key),
                  .authority = if_given(flags.authority)};
  if (flags.timeout) {
    options.timeout =
        std::chrono::ceil<std::chrono::milliseconds>(parse_duration("--timeout", *flags.timeout));
  }
  Coordinator coordinator(flags.address, flags.parties, options);
  coordinator.add(quantiles_merge());
  for (const std::string& merge : flags.merges) coordinator.add(load_merge(merge));
  complain(fmt::format("waiting at {} for {} parties", flags.address, flags.parties.size()));
  coordinator.run(complain);
  complain("all parties have left");
  return kDone;
}

}  // namespace

Command add_coordinator_command(CLI::App& app) {
  CLI::App* const parser = app.add_subcommand(
      "coordinator", "Serve a federated job, whose parties must not see each other's data");
  const auto flags = std::make_shared<CoordinatorFlags>();
  const auto add = [&](const char* name, auto& value, const char* kind, const char* help) {
    return parser->add_option(name, value, help)->type_name(kind);
  };
  add("--listen", flags->address, "HOST:PORT", "Address to which the parties connect")->required();
  add("--parties", flags->parties, "NAME,...",
      "Common names of the parties' certificates, in rank order")
      ->required()
      ->take_all()
      ->delimiter(',');
  add("--certificate", flags->certificate, "FILE",
      "The coordinator's certificate (default: RINGWAY_CERTIFICATE)");
  add("--key", flags->key, "FILE", "Private key of the certificate (default: RINGWAY_KEY)");
  add("--authority", flags->authority, "FILE",
      "CA certificate that signed the parties' certificates (default: RINGWAY_AUTHORITY)");
  add("--merge", flags->merges, "LIBRARY:FUNCTION",
      "Load a ringway_merge function, which parties then call by its name")
      ->take_all();
  add("--timeout", flags->timeout, "TIME", "Longest wait for a party (default: RINGWAY_TIMEOUT)");
  parser->footer(
      "Example:\n  ringway coordinator --listen localhost:7400 --parties clinic,bank \\\n"
      "    --certificate coordinator.pem --key coordinator.key --authority authority.pem");
  return {parser, [=](const std::vector<std::string>& /*trailing*/) { return coordinate(*flags); }};
}

}  // namespace ringway::cli
