#include "runtime/meeting_point.hpp"

#include <algorithm>
#include <cstring>

#include <fmt/format.h>

#include "base/errors.hpp"
#include "base/text.hpp"
#include "transport/interfaces.hpp"

namespace ringway {
namespace {

/// Its value is a random name for the run, and then rank 0's addresses.
constexpr std::string_view kStoreKey = "ringway/meeting-point";
/// Below the ports that Linux hands out to connections, and below PyTorch's usual ones.
constexpr PortRange kDerivedPorts{20000, 28999};
constexpr int kPortsTried = 8;

Key key_of(const Settings& settings, const std::string& run) {
  return derive_key(settings.secret, "start-up of " + run);
}

/// Rank 0 takes the first that is free, and the others find it by the key.
std::vector<int> ports_of(const Membership& membership, const Settings& settings) {
  if (membership.address.port != 0) return {membership.address.port};
  std::uint64_t seed = 0;
  std::memcpy(&seed, derive_key("port", membership.run).data(), sizeof seed);
  return (settings.ports.first == 0 ? kDerivedPorts : settings.ports).from(seed, kPortsTried);
}

FileDescriptor listen_or_refuse(const Address& host, const std::vector<int>& ports) {
  if (FileDescriptor listener = listen_at(host, ports)) return listener;
  throw Error(ErrorCode::system,
              ports.size() == 1 ? fmt::format("cannot listen at {}: another program has that port",
                                              host.with_port(ports.front()).text())
                                : fmt::format("cannot listen at {}: all {} ports from {} are taken",
                                              host.host(), ports.size(), ports.front()));
}

Gate open_through_store(const Store& store, const Settings& settings) {
  const std::string list = settings.interfaces.empty() ? "^docker,virbr" : settings.interfaces;
  const std::string run = random_token();
  std::string value = run;
  std::vector<FileDescriptor> listeners;
  for (const Rail& rail : select_rails(list, list_interfaces())) {
    listeners.push_back(
        listen_or_refuse(rail.address, settings.ports.from(0, settings.ports.size())));
    value.append(" ").append(Address::local_end(listeners.back()).text());
  }
  store.set(kStoreKey, value);
  return {std::move(listeners), key_of(settings, run)};
}

/// One rank's search for rank 0.
class Search {
 public:
  Search(const Membership& membership, const Settings& settings)
      : membership_(membership), settings_(settings), run_(membership.run) {}

  FileDescriptor run() {
    FileDescriptor connection = keep_trying(start_ + settings_.timeout, [this](Duration patience) {
      if (Clock::now() - start_ >= settings_.long_wait()) warn_once();
      return attempt(patience);
    });
    if (connection) return connection;
    throw Error(ErrorCode::timeout,
                fmt::format("start-up timed out after {}: {}", format_duration(settings_.timeout),
                            problem_),
                {0});
  }

 private:
  FileDescriptor attempt(Duration patience) {
    bool only_closed = true;
    const std::vector<Address> addresses = membership_.store == nullptr ? resolve() : read_store();
    for (const Address& address : addresses) {
      Handshake handshake = Handshake::as_dialler(key_of(settings_, run_), address);
      const Handshake::State state = handshake.finish(patience);
      if (state == Handshake::State::proven) return handshake.release();
      const bool is_closed = state == Handshake::State::closed;
      if (!only_closed || (is_closed && &address != &addresses.front())) continue;
      only_closed = is_closed;
      problem_ =
          fmt::format("rank 0 {} at {} ({})", is_closed ? "does not listen" : "was not found",
                      address.text(), handshake.problem());
      // Anywhere else it may be another job's, or an earlier one's that is about to go.
      const bool is_given = membership_.store == nullptr && membership_.address.port != 0;
      if (state == Handshake::State::wrong_key && is_given) {
        throw Error(ErrorCode::mismatch, "start-up failed: " + problem_ + "; check RINGWAY_SECRET");
      }
    }
    return {};
  }

  /// In a cluster of containers a name may appear only once its host is up.
  std::vector<Address> resolve() {
    try {
      if (hosts_.empty()) hosts_ = Address::resolve(membership_.address);
    } catch (const Error& error) {
      problem_ = fmt::format("rank 0 was not found ({})", error.what());
      warn_once();
    }
    std::vector<Address> addresses;
    for (const int port : ports_of(membership_, settings_)) {
      for (const Address& host : hosts_) addresses.push_back(host.with_port(port));
    }
    return addresses;
  }

  /// Again for each attempt, since the value may be an earlier communicator's.
  std::vector<Address> read_store() {
    const auto words = split(membership_.store->get(kStoreKey).value_or(""), " ");
    if (words.empty()) return {};
    run_ = words.front();
    std::vector<Address> addresses;
    std::transform(words.begin() + 1, words.end(), std::back_inserter(addresses), Address::parse);
    return addresses;
  }

  void warn_once() {
    if (std::exchange(has_warned_, true)) return;
    warn(fmt::format("rank {} is still trying to start: {}", membership_.rank, problem_));
  }

  const Membership& membership_;
  const Settings& settings_;
  std::string run_;
  Deadline start_ = Clock::now();
  std::vector<Address> hosts_;
  std::string problem_ = "rank 0 has left no address in the store";
  bool has_warned_ = false;
};

}  // namespace

std::optional<Address> fixed_address(const Membership& membership) {
  if (membership.store != nullptr) return std::nullopt;
  if (membership.address.host == "localhost") return Address::resolve(membership.address).front();
  const std::optional<Address> address = Address::numeric(membership.address.host);
  return address && !address->is_everywhere() ? address : std::nullopt;
}

Gate open_meeting_point(const Membership& membership, const Settings& settings) {
  if (membership.store != nullptr) return open_through_store(*membership.store, settings);
  const std::optional<Address> fixed = fixed_address(membership);
  std::vector<FileDescriptor> listeners;
  listeners.push_back(
      listen_or_refuse(fixed ? *fixed : Address::everywhere(), ports_of(membership, settings)));
  return {std::move(listeners), key_of(settings, membership.run)};
}

FileDescriptor reach_meeting_point(const Membership& membership, const Settings& settings) {
  return Search(membership, settings).run();
}

}  // namespace ringway
