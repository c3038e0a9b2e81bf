#include <algorithm>

#include <ringway/coordinator.hpp>

#include "base/errors.hpp"
#include "runtime/merging.hpp"
#include "runtime/settings.hpp"
#include "runtime/star/lobby.hpp"
#include "runtime/star/service.hpp"

namespace ringway {
namespace {

std::vector<std::string> checked(std::vector<std::string> parties) {
  if (parties.empty() || std::ssize(parties) > star::kMostParties) {
    throw_invalid("a federation has from 1 to {} parties, not {}", star::kMostParties,
                  parties.size());
  }
  for (const std::string& name : parties) {
    if (name.empty() || name.size() > star::kLongestPartyName) {
      throw_invalid("a party's name must have from 1 to {} bytes", star::kLongestPartyName);
    }
    if (std::ranges::count(parties, name) > 1) throw_invalid("two parties are named '{}'", name);
  }
  return parties;
}

}  // namespace

struct Coordinator::State {
  State(std::string_view address, std::vector<std::string> parties, const Settings& settings)
      : payload_limit(settings.payload_limit),
        hub(checked(std::move(parties)), settings.timeout),
        tls(TlsContext::load(settings.credentials)),
        listener(listen_at(Address::resolve(HostAndPort::parse_whole(address)).front())) {}

  std::size_t payload_limit;
  star::Hub hub;
  std::unique_ptr<TlsContext> tls;
  FileDescriptor listener;  // Until the job is run.
  star::Merges merges;
};

Coordinator::Coordinator(std::string_view address, std::vector<std::string> parties,
                         const Options& options)
    : state_(std::make_unique<State>(address, std::move(parties), Settings::from(options))) {}

Coordinator::Coordinator(Coordinator&& other) noexcept = default;
Coordinator& Coordinator::operator=(Coordinator&& other) noexcept = default;
Coordinator::~Coordinator() = default;

void Coordinator::add(NamedMerge merge) {
  check_merge_name(merge.name);
  if (!merge.merge) throw_invalid("the merge '{}' is an empty function", merge.name);
  const std::string name = merge.name;
  if (!state_->merges.emplace(name, std::move(merge)).second) {
    throw_invalid("two merges are named '{}'", name);
  }
}

void Coordinator::run(const std::function<void(std::string_view)>& log) {
  if (!state_->listener) throw_invalid("a coordinator serves one job only");
  star::Hub& hub = state_->hub;
  try {
    // The listener closes once all have joined.
    star::admit_parties(
        std::exchange(state_->listener, {}), *state_->tls, hub,
        log ? log : [](std::string_view) {});
    star::serve_calls(hub, state_->merges, state_->payload_limit);
  } catch (const Fault& fault) {
    hub.fail(fault);
    throw Error(fault.code(), fault.full_text(), {fault.ranks().begin(), fault.ranks().end()});
  } catch (const std::exception& error) {
    hub.fail({ErrorCode::system, "the coordinator failed"});
    throw Error(ErrorCode::system, fmt::format("the coordinator failed: {}", error.what()));
  }
}

void Coordinator::abort() noexcept { state_->hub.abort(); }

}  // namespace ringway
