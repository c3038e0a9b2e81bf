// The public `Coordinator`: it admits the parties, and then serves their calls until they leave.
#include <algorithm>

#include <ringway/coordinator.hpp>

#include "base/errors.hpp"
#include "bootstrap/settings.hpp"
#include "call/merging.hpp"
#include "federation/admission.hpp"
#include "federation/service.hpp"

namespace ringway {
namespace {

std::vector<std::string> checked_party_names(std::vector<std::string> parties) {
  if (parties.empty() || std::ssize(parties) > federation::kMaxParties) {
    throw_invalid("a federation must have from 1 to {} parties, not {}", federation::kMaxParties,
                  parties.size());
  }
  for (const std::string& name : parties) {
    if (name.empty() || name.size() > federation::kMaxPartyNameLength) {
      throw_invalid("a party's name must have from 1 to {} bytes", federation::kMaxPartyNameLength);
    }
    if (std::ranges::count(parties, name) > 1) throw_invalid("two parties are named '{}'", name);
  }
  return parties;
}

}  // namespace

struct Coordinator::State {
  State(std::string_view address, std::vector<std::string> parties,
        const bootstrap::Settings& settings)
      : payload_limit(settings.payload_limit),
        server(checked_party_names(std::move(parties)), settings.timeout, settings.host_timeout),
        tls(transport::TlsContext::load(settings.credentials)),
        listener(
            os::listen_at(os::Address::resolve(os::HostAndPort::parse_whole(address)).front())) {}

  std::size_t payload_limit;
  federation::Server server;
  std::unique_ptr<transport::TlsContext> tls;
  os::FileDescriptor listener;  // `run` takes the listener away.
  federation::Merges merges;
};

Coordinator::Coordinator(std::string_view address, std::vector<std::string> parties,
                         const Options& options)
    : state_(std::make_unique<State>(address, std::move(parties),
                                     bootstrap::Settings::from(options))) {}

Coordinator::Coordinator(Coordinator&& other) noexcept = default;
Coordinator& Coordinator::operator=(Coordinator&& other) noexcept = default;
Coordinator::~Coordinator() = default;

void Coordinator::add(NamedMerge merge) {
  call::check_merge_name(merge.name);
  if (!merge.merge) throw_invalid("the merge '{}' is an empty function", merge.name);
  const std::string name = merge.name;
  if (!state_->merges.emplace(name, std::move(merge)).second) {
    throw_invalid("two merges are named '{}'", name);
  }
}

void Coordinator::run(const std::function<void(std::string_view)>& log) {
  if (!state_->listener)
    throw_invalid("a coordinator serves only one job, and run has already been called");
  federation::Server& server = state_->server;
  try {
    federation::Admission admission(
        std::exchange(state_->listener, {}), *state_->tls, server,
        log ? log : [](std::string_view) {});
    admission.admit_parties();
    federation::serve_calls(server, state_->merges, state_->payload_limit);
  } catch (const DetailedError& error) {
    server.fail(error);
    throw Error(error.code(), error.full_text(), {error.ranks().begin(), error.ranks().end()});
  } catch (const std::exception& error) {
    server.fail({ErrorCode::system, "the coordinator failed"});
    throw Error(ErrorCode::system, fmt::format("the coordinator failed: {}", error.what()));
  }
}

void Coordinator::abort() noexcept { state_->server.abort(); }

}  // namespace ringway
