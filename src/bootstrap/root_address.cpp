#include "bootstrap/root_address.hpp"

#include <algorithm>
#include <cstring>

#include <fmt/format.h>

#include "base/errors.hpp"
#include "base/text.hpp"
#include "os/interfaces.hpp"

namespace ringway::bootstrap {
namespace {

/// Its value is a random name for the run, and then rank 0's addresses.
constexpr std::string_view kStoreKey = "ringway/meeting-point";
/// Below the ports that Linux hands out to connections, and below PyTorch's usual ones.
constexpr os::PortRange kDerivedPorts{20000, 28999};
constexpr int kPortsTried = 8;

transport::Key key_of(const Settings& settings, const std::string& run) {
  return transport::derive_key(settings.secret, "start-up of " + run);
}

/// Rank 0 takes the first that is free, and the others find it by the key.
std::vector<int> ports_of(const Membership& membership, const Settings& settings) {
  if (membership.address.port != 0) return {membership.address.port};
  std::uint64_t seed = 0;
  std::memcpy(&seed, transport::derive_key("port", membership.run).data(), sizeof seed);
  return (settings.ports.first == 0 ? kDerivedPorts : settings.ports).from(seed, kPortsTried);
}

os::FileDescriptor listen_or_refuse(const os::Address& host, const std::vector<int>& ports) {
  if (os::FileDescriptor listener = os::listen_at(host, ports)) return listener;
  throw Error(ErrorCode::system,
              ports.size() == 1 ? fmt::format("cannot listen at {}: another program has that port",
                                              host.with_port(ports.front()).text())
                                : fmt::format("cannot listen at {}: all {} ports from {} are taken",
                                              host.host(), ports.size(), ports.front()));
}

transport::Acceptor open_through_store(const Store& store, const Settings& settings) {
  const std::string list = settings.interfaces.empty() ? "^docker,virbr" : settings.interfaces;
  const std::string run = transport::random_token();
  std::string value = run;
  std::vector<os::FileDescriptor> listeners;
  for (const os::Rail& rail : os::select_rails(list, os::list_interfaces())) {
    listeners.push_back(
        listen_or_refuse(rail.address, settings.ports.from(0, settings.ports.size())));
    value.append(" ").append(os::Address::local_end(listeners.back()).text());
  }
  store.set(kStoreKey, value);
  return {std::move(listeners), key_of(settings, run)};
}

/// One rank's search for rank 0.
class Search {
 public:
  Search(const Membership& membership, const Settings& settings)
      : membership_(membership), settings_(settings), run_(membership.run) {}

  os::FileDescriptor run() {
    os::FileDescriptor connection =
        os::keep_trying(start_ + settings_.timeout, [this](Duration patience) {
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
  os::FileDescriptor attempt(Duration patience) {
    bool only_closed = true;
    const std::vector<os::Address> addresses =
        membership_.store == nullptr ? resolve() : read_store();
    for (const os::Address& address : addresses) {
      transport::Handshake handshake =
          transport::Handshake::as_client(key_of(settings_, run_), address);
      const transport::Handshake::State state = handshake.finish(patience);
      if (state == transport::Handshake::State::authenticated) return handshake.release();
      const bool is_closed = state == transport::Handshake::State::refused;
      if (!only_closed || (is_closed && &address != &addresses.front())) continue;
      only_closed = is_closed;
      problem_ =
          fmt::format("rank 0 {} at {} ({})", is_closed ? "does not listen" : "was not found",
                      address.text(), handshake.problem());
      // Anywhere else it may be another job's, or an earlier one's that is about to go.
      const bool is_given = membership_.store == nullptr && membership_.address.port != 0;
      if (state == transport::Handshake::State::wrong_key && is_given) {
        throw Error(ErrorCode::mismatch, "start-up failed: " + problem_ + "; check RINGWAY_SECRET");
      }
    }
    return {};
  }

  /// In a cluster of containers a name may appear only once its host is up.
  std::vector<os::Address> resolve() {
    try {
      if (hosts_.empty()) hosts_ = os::Address::resolve(membership_.address);
    } catch (const Error& error) {
      problem_ = fmt::format("rank 0 was not found ({})", error.what());
      warn_once();
    }
    std::vector<os::Address> addresses;
    for (const int port : ports_of(membership_, settings_)) {
      for (const os::Address& host : hosts_) addresses.push_back(host.with_port(port));
    }
    return addresses;
  }

  /// Again for each attempt, since the value may be an earlier communicator's.
  std::vector<os::Address> read_store() {
    const auto words = split(membership_.store->get(kStoreKey).value_or(""), " ");
    if (words.empty()) return {};
    run_ = words.front();
    std::vector<os::Address> addresses;
    std::transform(words.begin() + 1, words.end(), std::back_inserter(addresses),
                   os::Address::parse);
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
  std::vector<os::Address> hosts_;
  std::string problem_ = "rank 0 has left no address in the store";
  bool has_warned_ = false;
};

}  // namespace

std::optional<os::Address> fixed_address(const Membership& membership) {
  if (membership.store != nullptr) return std::nullopt;
  if (membership.address.host == "localhost")
    return os::Address::resolve(membership.address).front();
  const std::optional<os::Address> address = os::Address::numeric(membership.address.host);
  return address && !address->is_everywhere() ? address : std::nullopt;
}

transport::Acceptor listen_as_root(const Membership& membership, const Settings& settings) {
  if (membership.store != nullptr) return open_through_store(*membership.store, settings);
  const std::optional<os::Address> fixed = fixed_address(membership);
  std::vector<os::FileDescriptor> listeners;
  listeners.push_back(
      listen_or_refuse(fixed ? *fixed : os::Address::everywhere(), ports_of(membership, settings)));
  return {std::move(listeners), key_of(settings, membership.run)};
}

os::FileDescriptor connect_to_root(const Membership& membership, const Settings& settings) {
  return Search(membership, settings).run();
}

}  // namespace ringway::bootstrap
